select * from {{ ref('int_bandwidth__state_counts') }}
