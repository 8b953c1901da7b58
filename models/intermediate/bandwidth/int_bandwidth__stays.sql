-- The trace is cyclic: the first stay follows the last. Each state then has as many exits as entries, so the time
-- fractions are exactly the stationary distribution of the estimated generator, and the effective bandwidth is at least
-- the mean rate.
select
    time,
    duration,
    rate,
    true_state,
    coalesce(lead(rate) over by_time, first(rate) over by_time) as next_rate,
    if(
        lead(time) over by_time is null, first(true_state) over by_time, lead(true_state) over by_time
    ) as next_true_state
from {{ ref('int_bandwidth__rows') }}
where rate is not null and duration > 0
window by_time as (order by time)
