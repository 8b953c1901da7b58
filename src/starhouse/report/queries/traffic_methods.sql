select * from {{ ref('traffic_methods') }}
order by method
