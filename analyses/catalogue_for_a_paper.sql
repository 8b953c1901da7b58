select
    name,
    object_type,
    n_members,
    round(ra_deg, 3) as ra_deg,
    round(dec_deg, 3) as dec_deg,
    round(distance_pc) as distance_pc,
    round(log_age, 2) as log_age,
    round(log_age_low, 2) as log_age_low,
    round(log_age_high, 2) as log_age_high,
    round(extinction_v_mag, 2) as extinction_v_mag,
    round(mass_msun) as mass_msun
from {{ ref('star_clusters') }}
where flags not like '%suspect%'
order by cluster_id
