-- A ring that is mostly outside the footprint has few stars, so its density is noisy.
select
    name,
    inner_radius_pc,
    outer_radius_pc,
    density_per_deg2,
    density_error_per_deg2,
    king_density_per_deg2
from {{ ref('radial_profiles') }}
where covered_fraction >= 0.25
order by cluster_id, ring_index
