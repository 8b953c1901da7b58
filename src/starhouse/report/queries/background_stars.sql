select
    ra_deg,
    dec_deg,
    l_deg,
    b_deg,
    pmra_mas_yr,
    pmdec_mas_yr
from {{ ref('stars') }}
where is_possible and has_astrometry
order by xxhash64(source_id)
limit {{ max_rows }}
