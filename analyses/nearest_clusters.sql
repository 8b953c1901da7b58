select
    name,
    cluster_class,
    n_members,
    significance,
    distance_pc,
    distance_error_pc,
    half_radius_pc,
    velocity_dispersion_km_s,
    velocity_dispersion_error_km_s
from {{ ref('star_clusters') }}
order by distance_pc nulls last
