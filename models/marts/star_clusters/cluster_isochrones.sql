with points as (

    select
        cluster_id,
        posexplode(arrays_zip(
            isochrone_mass_msun, isochrone_phase, isochrone_g_mag, isochrone_bp_rp_mag, isochrone_absolute_g_mag,
            isochrone_intrinsic_bp_rp_mag
        )) as (point_index, point)
    from {{ ref('int_populations__fits') }}

)

select /*+ broadcast(clusters) */
    points.cluster_id,
    clusters.name,
    points.point_index,
    {% for name in ('mass_msun', 'phase', 'g_mag', 'bp_rp_mag', 'absolute_g_mag', 'intrinsic_bp_rp_mag') -%}
        points.point['isochrone_{{ name }}'] as {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
from points
inner join {{ ref('int_search__named_clusters') }} as clusters on points.cluster_id = clusters.cluster_id
