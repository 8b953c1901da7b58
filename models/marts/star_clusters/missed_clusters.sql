-- A catalogued cluster is in the footprint if searched stars lie within its half radius and its parallax is within
-- their range. To avoid a cross join of stars and clusters, both are binned into cubes by their unit vectors.
{#- The radius has this lower bound, so that the cone contains some stars. #}
{%- set min_radius_deg = 0.05 %}
{#- The radius has this upper bound, which limits the cost of the join. #}
{%- set max_radius_deg = 1 %}
{#- A cube's side is slightly larger than max_radius_deg in radians. #}
{%- set cube_side_rad = 0.02 %}
{%- set axes = compute_sky_axes() %}
{%- set mismatches = compute_mismatches('stars', 'cones') %}

with parallax_range as (

    select
        min(parallax_mas) as min_mas,
        max(parallax_mas) as max_mas
    from {{ ref('int_search__stars') }}

),

unmatched_entries as (

    select
        entries.*,
        least(greatest(entries.half_radius_deg, {{ min_radius_deg }}), {{ max_radius_deg }}) as radius_deg
    from {{ ref('int_search__catalogue') }} as entries
    cross join parallax_range
    where
        entries.name is not null
        {% if var('search_target') %}and entries.is_target{% endif %}
        and coalesce(entries.parallax_mas between parallax_range.min_mas and parallax_range.max_mas, true)
        and entries.name not in (
            select matches.name from {{ ref('int_search__catalogue_matches') }} as matches
            where matches.is_best
        )

),

cones as (

    select *
    from unmatched_entries
    {% for axis in axes %}
        lateral view explode(sequence(
            floor(({{ axes[axis].radial }} - radians(radius_deg)) / {{ cube_side_rad }}),
            floor(({{ axes[axis].radial }} + radians(radius_deg)) / {{ cube_side_rad }})
        )) as cube_{{ axis }}
    {% endfor %}

),

stars as (

    select
        {% for axis in axes %}
            floor({{ axes[axis].radial }} / {{ cube_side_rad }}) as cube_{{ axis }},
        {% endfor %}
        ra_deg,
        dec_deg,
        parallax_mas,
        pmra_mas_yr,
        pmdec_mas_yr
    from {{ ref('int_search__stars') }}

),

closest_matches as (

    select
        name,
        min_by(cluster_id, mismatch) as blended_with_cluster_id
    from {{ ref('int_search__catalogue_matches') }}
    group by name

)

select /*+ broadcast(cones) */
    cones.name,
    cones.ra_deg,
    cones.dec_deg,
    cones.parallax_mas,
    cones.pmra_mas_yr,
    cones.pmdec_mas_yr,
    cones.half_radius_deg,
    cones.n_members,
    closest_matches.blended_with_cluster_id,
    count(*) as n_stars_searched,
    count_if(greatest({{ mismatches.motion }}, {{ mismatches.parallax }}) < 1) as n_stars_agreeing,
    count_if(greatest({{ mismatches.motion }}, {{ mismatches.parallax }}) < 1)
    >= {{ var('search_min_members') }} as is_detectable
from cones
inner join stars on cones.cube_x = stars.cube_x and cones.cube_y = stars.cube_y and cones.cube_z = stars.cube_z
left join closest_matches on cones.name = closest_matches.name
where {{ compute_separation_deg('cones.ra_deg', 'cones.dec_deg', 'stars.ra_deg', 'stars.dec_deg') }} <= cones.radius_deg
group by all
