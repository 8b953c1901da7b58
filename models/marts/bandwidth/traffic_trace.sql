select * from {{ ref('int_bandwidth__stays') }}
