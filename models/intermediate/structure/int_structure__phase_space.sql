select /*+ broadcast(fits) */
    clusters.cluster_id,
    clusters.ra_deg,
    clusters.dec_deg,
    {{ compute_best_distance_pc('clusters', 'fits') }} as distance_pc,
    {{ compute_best_distance_error_pc('clusters', 'fits') }} as distance_error_pc,
    clusters.pmra_mas_yr,
    clusters.pmra_error_mas_yr,
    clusters.pmdec_mas_yr,
    clusters.pmdec_error_mas_yr,
    clusters.radial_velocity_km_s,
    clusters.radial_velocity_error_km_s
from {{ ref('int_search__clusters') }} as clusters
inner join {{ ref('int_populations__fits') }} as fits on clusters.cluster_id = fits.cluster_id
where clusters.radial_velocity_km_s is not null and {{ compute_best_distance_pc('clusters', 'fits') }} is not null
