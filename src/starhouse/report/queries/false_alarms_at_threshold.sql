select false_alarms_per_search from {{ ref('search_false_alarms') }}
where is_setting
