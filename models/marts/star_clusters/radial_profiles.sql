{#- Ring i starts at (2^(i / rings_per_doubling) - 1) core radii, so the rings widen as the stars become sparse. #}
{%- set rings_per_doubling = 3 %}
{%- set offset_deg = compute_separation_deg(
    'members.ra_deg', 'members.dec_deg', 'profiles.king_ra_deg', 'profiles.king_dec_deg'
) %}

with profiles as (

    select * from {{ ref('int_structure__fits') }}
    where core_radius_deg is not null

),

-- The stars on the boundary define the footprint, so counting them would bias the density upwards.
ring_counts as (

    select /*+ broadcast(profiles) */
        members.cluster_id,
        int({{ rings_per_doubling }} * log2(1 + {{ offset_deg }} / profiles.core_radius_deg)) as ring_index,
        count_if({{ is_member() }}) as n_members,
        sum(if(array_contains(profiles.boundary_source_ids, members.source_id), 0, members.probability))
            as expected_members
    from {{ ref('int_search__members') }} as members
    inner join profiles on members.cluster_id = profiles.cluster_id
    where not members.is_tail
    group by all

),

all_rings as (

    select
        cluster_id,
        map_from_entries(collect_list((ring_index, (n_members, expected_members)))) as counts,
        explode(sequence(0, max(ring_index))) as ring_index
    from ring_counts
    group by cluster_id

),

rings as (

    select /*+ broadcast(profiles, clusters, fits) */
        profiles.*,
        clusters.name,
        all_rings.ring_index,
        radians({{ compute_best_distance_pc('clusters', 'fits') }}) as pc_per_deg,
        profiles.core_radius_deg * (pow(2, all_rings.ring_index / {{ rings_per_doubling }}) - 1) as inner_radius_deg,
        profiles.core_radius_deg * (pow(2, (all_rings.ring_index + 1) / {{ rings_per_doubling }}) - 1)
            as outer_radius_deg,
        coalesce(all_rings.counts[all_rings.ring_index]['n_members'], 0) as n_members,
        coalesce(all_rings.counts[all_rings.ring_index]['expected_members'], 0) as expected_members
    from all_rings
    inner join profiles on all_rings.cluster_id = profiles.cluster_id
    inner join {{ ref('int_search__named_clusters') }} as clusters on all_rings.cluster_id = clusters.cluster_id
    inner join {{ ref('int_populations__fits') }} as fits on all_rings.cluster_id = fits.cluster_id

),

-- Each ray stands for an equal sector of the ring, which it covers between its entry into and exit from the footprint.
rings_with_areas as (

    select
        *,
        pi() / size(footprint_exits_deg) * aggregate(
            zip_with(
                footprint_entries_deg,
                footprint_exits_deg,
                (entry_deg, exit_deg) -> greatest(
                    pow(least(exit_deg, outer_radius_deg), 2) - pow(greatest(entry_deg, inner_radius_deg), 2), 0
                )
            ),
            0d,
            (total, term) -> total + term
        ) as area_deg2
    from rings

)

select
    cluster_id,
    name,
    ring_index,
    inner_radius_deg,
    outer_radius_deg,
    inner_radius_deg * pc_per_deg as inner_radius_pc,
    outer_radius_deg * pc_per_deg as outer_radius_pc,
    n_members,
    expected_members,
    least(area_deg2 / (pi() * (pow(outer_radius_deg, 2) - pow(inner_radius_deg, 2))), 1) as covered_fraction,
    try_divide(expected_members, area_deg2) as density_per_deg2,
    try_divide(sqrt(greatest(expected_members, 1)), area_deg2) as density_error_per_deg2,
    background_per_deg2 + king_amplitude_per_deg2 * pow(greatest(
        1 / hypot(1, (inner_radius_deg + outer_radius_deg) / 2 / core_radius_deg)
        - 1 / hypot(1, tidal_radius_deg / core_radius_deg),
        0
    ), 2) as king_density_per_deg2
from rings_with_areas
