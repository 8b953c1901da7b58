with removed_counts as (

    select
        count_if(rate is null or time is null) as n_incomplete,
        count_if(rate is not null and time is not null and coalesce(duration, 0) = 0) as n_zero_duration
    from {{ ref('int_bandwidth__rows') }}

)

select stack(2, 1, 'no rate or time', n_incomplete, 2, 'no duration', n_zero_duration) as (cut_order, cut, rows_removed)
from removed_counts
