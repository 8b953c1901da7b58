{#- is_off_velocity is true if the radial velocity differs by more than this many standard deviations. #}
{%- set max_velocity_sigmas = 3 %}
{#- The standard deviation includes this term for internal motions and the orbits of wide binaries. #}
{%- set velocity_spread_km_s = 2 %}
{#- This typical error is used for a radial velocity that has no error. #}
{%- set default_error_km_s = 3 %}
{#- An outlier cannot be identified among fewer radial velocities than this. #}
{%- set min_velocity_count = 3 %}
{%- set star_axes = compute_sky_axes('members.ra_deg', 'members.dec_deg') %}
{%- set centre_axes = compute_sky_axes('clusters.ra_deg', 'clusters.dec_deg') %}

with members as (

    select * from {{ ref('int_search__named_members') }}

),

clusters as (

    select /*+ broadcast(isochrone_fits) */
        search_clusters.* except (distance_pc),
        {{ compute_best_distance_pc('search_clusters', 'isochrone_fits') }} as distance_pc
    from {{ ref('int_search__clusters') }} as search_clusters
    left join {{ ref('int_populations__fits') }} as isochrone_fits
        on search_clusters.cluster_id = isochrone_fits.cluster_id

),

star_fits as (

    select * from {{ ref('int_structure__star_properties') }}

),

members_with_flags as (

    select /*+ broadcast(clusters) */
        members.*,
        star_fits.* except (cluster_id, source_id),
        -- The cluster's velocity is projected on the star's line of sight, which matters for a nearby cluster.
        if(
            clusters.n_radial_velocities >= {{ min_velocity_count }},
            abs(
                members.radial_velocity_km_s
                {% for axis in star_axes -%}
                    - {{ star_axes[axis].radial }} * (
                        clusters.radial_velocity_km_s * {{ centre_axes[axis].radial }}
                        + {{ compute_transverse_velocity(
                            '(clusters.pmra_mas_yr * ' ~ centre_axes[axis].east
                            ~ ' + clusters.pmdec_mas_yr * ' ~ centre_axes[axis].north ~ ')',
                            'coalesce(clusters.distance_pc, 0)'
                        ) }}
                    )
                {% endfor %}
            ) > {{ max_velocity_sigmas }} * sqrt(
                pow(coalesce(members.radial_velocity_error_km_s, {{ default_error_km_s }}), 2)
                + pow(coalesce(clusters.radial_velocity_error_km_s, 0), 2)
                + pow(coalesce(
                    {{ compute_transverse_velocity('clusters.dispersion_mas_yr', 'clusters.distance_pc') }}, 0
                ), 2)
                + pow({{ velocity_spread_km_s }}, 2)
            ),
            null
        ) as is_off_velocity,
        if(
            members.parallax_mas > clusters.parallax_zero_point_mas,
            1000 / (members.parallax_mas - clusters.parallax_zero_point_mas),
            null
        ) as distance_pc
    from members
    inner join clusters on members.cluster_id = clusters.cluster_id
    left join star_fits on members.cluster_id = star_fits.cluster_id and members.source_id = star_fits.source_id

),

members_with_distance_errors as (

    select
        *,
        parallax_error_mas * pow(distance_pc, 2) / 1000 as distance_error_pc
    from members_with_flags

)

{{ add_galactic_phase_space('members_with_distance_errors', has_correlations=true) }}
