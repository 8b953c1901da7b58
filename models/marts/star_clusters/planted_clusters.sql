select
    trial,
    n_stars as n_members,
    ra_deg,
    dec_deg,
    distance_pc,
    pmra_mas_yr,
    pmdec_mas_yr,
    radius_pc as half_radius_pc,
    elongation,
    tail_share,
    significance,
    coalesce(f1, 0) as f1,
    coalesce(f1 >= {{ adapter.get_threshold('MIN_RECOVERY_F1') }}, false) as is_recovered
from {{ ref('int_search__trials') }}
where kind = 'planted'
