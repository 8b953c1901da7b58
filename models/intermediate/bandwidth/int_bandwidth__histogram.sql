-- A bin's width is 0.001 of its distance from the minimum rate, and at least 1e-9 of the range. This gives at most
-- 14,000 bins, and resolves low-rate states however high the maximum rate is.
with trace as (

    select * from {{ ref('int_bandwidth__stays') }}

),

rate_range as (

    select
        min(rate) as min_rate,
        max(rate) - min(rate) as width
    from trace

)

select
    avg(trace.rate) as rate,
    count(*) as n_rows
from trace
cross join rate_range
group by round(1000 * log1p(1e6 * try_divide(trace.rate - rate_range.min_rate, rate_range.width)))
