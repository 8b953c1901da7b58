select * from {{ ref('int_bandwidth__mixture_scores') }}
