select
    name,
    designation,
    g_mag,
    bp_rp_mag,
    ruwe,
    radial_velocity_km_s,
    is_off_sequence,
    is_off_velocity
from {{ ref('star_cluster_members') }}
where probability >= 0.5 and (ruwe > 1.4 or is_off_sequence or is_off_velocity)
order by name, g_mag
