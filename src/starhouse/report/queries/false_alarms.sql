select * from {{ ref('search_false_alarms') }}
order by min_significance
