select * from {{ ref('effective_bandwidth') }}
order by s
