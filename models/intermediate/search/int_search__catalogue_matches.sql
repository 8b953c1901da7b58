{#- Matching centres may always differ by this angle, which matters for very small clusters. #}
{%- set min_tolerance_deg = 0.03 %}
{#- They may also differ by this multiple of the larger half radius. #}
{%- set tolerance_half_radii = 2 %}
{#- The tolerances in proper motion and parallax are treated as this many standard deviations. #}
{%- set tolerance_sigmas = 3 %}
{#- This is the minimum error of a cluster's centre. #}
{%- set min_centre_error_deg = 0.01 %}
{%- set max_offset_deg %}
    {{ min_tolerance_deg }} + {{ tolerance_half_radii }} * greatest(clusters.half_radius_deg, entries.half_radius_deg)
{%- endset %}
{%- set mismatches = compute_mismatches('clusters', 'entries') %}

with candidate_pairs as (

    select /*+ broadcast(entries) */
        clusters.cluster_id,
        entries.name,
        entries.other_names,
        entries.is_target,
        {{ compute_separation_deg('clusters.ra_deg', 'clusters.dec_deg', 'entries.ra_deg', 'entries.dec_deg') }}
            as offset_deg,
        {{ max_offset_deg }} as max_offset_deg,
        pow(clusters.half_radius_deg, 2) + pow(coalesce(entries.half_radius_deg, clusters.half_radius_deg), 2)
        + pow({{ min_centre_error_deg }}, 2) as area_deg2,
        clusters.n_members * greatest(entries.n_members, 1) as n_pairs,
        pow({{ mismatches.motion_tolerance }}, 2) * {{ mismatches.parallax_tolerance }} as tolerance_volume,
        {{ mismatches.motion }} as motion_mismatch,
        {{ mismatches.parallax }} as parallax_mismatch
    from {{ ref('int_search__clusters') }} as clusters
    cross join {{ ref('int_search__catalogue') }} as entries
    where
        entries.name is not null and entries.ra_deg is not null
        -- This cheap bound spares most pairs the trigonometry.
        and abs(clusters.dec_deg - entries.dec_deg) < {{ max_offset_deg }}

),

-- The mismatch is -2 ln of the overlap of the two clusters' distributions, so a populous, compact entry ranks above a
-- sparse, wide one that only covers the position. The overlap decreases as a Student-t distribution on the sky, and as
-- a Gaussian in proper motion and parallax.
matching_pairs as (

    select
        cluster_id,
        name,
        other_names,
        is_target,
        8 * ln(1 + pow(offset_deg, 2) / area_deg2) + 2 * ln(area_deg2 * tolerance_volume / n_pairs)
        + pow({{ tolerance_sigmas }}, 2) * (pow(motion_mismatch, 2) + pow(parallax_mismatch, 2)) as mismatch
    from candidate_pairs
    where greatest(offset_deg / max_offset_deg, motion_mismatch, parallax_mismatch) < 1

),

pairs_with_first_choices as (

    select
        *,
        row_number() over (partition by cluster_id order by mismatch, name) = 1 as is_first_choice
    from matching_pairs

),

-- A name belongs to the best-matching cluster among those that rank it first. The other clusters prefer a name that
-- belongs to no cluster.
pairs_with_name_owners as (

    select
        *,
        min_by(cluster_id, if(is_first_choice, (mismatch, cluster_id), null)) over (partition by name) as owner_id
    from pairs_with_first_choices

),

pairs_with_best_matches as (

    select
        * except (is_first_choice, owner_id),
        row_number() over (
            partition by cluster_id order by coalesce(owner_id != cluster_id, false), mismatch, name
        ) = 1 as is_best
    from pairs_with_name_owners

)

select
    *,
    row_number() over (partition by name, is_best order by mismatch, cluster_id) as piece
from pairs_with_best_matches
