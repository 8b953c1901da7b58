select /*+ broadcast(clusters) */
    members.cluster_id,
    members.source_id,
    members.probability,
    members.ra_deg,
    members.dec_deg,
    members.g_mag,
    members.parallax_mas,
    members.pmra_mas_yr,
    members.pmdec_mas_yr,
    members.parallax_variance,
    members.motion_variance,
    clusters.parallax_mas as cluster_parallax_mas,
    clusters.parallax_zero_point_mas,
    clusters.radial_velocity_km_s as cluster_velocity_km_s,
    clusters.radial_velocity_error_km_s as cluster_velocity_error_km_s
from {{ ref('int_search__members') }} as members
inner join {{ ref('int_search__named_clusters') }} as clusters on members.cluster_id = clusters.cluster_id
where not members.is_tail
