with states as (

    select
        method,
        state,
        min(lowest_rate) as lowest_rate,
        max(highest_rate) as highest_rate,
        sum(volume) / sum(duration) as mean_rate,
        sum(duration) / sum(sum(duration)) over (partition by method) as stationary_share,
        sum(n_rows) as n_rows
    from {{ ref('int_bandwidth__transition_sums') }}
    group by method, state

),

majority_true_states as (

    select
        method,
        state,
        max_by(true_state, struct(n_rows, true_state)) as true_state
    from {{ ref('traffic_state_confusion') }}
    group by method, state

)

select
    states.method,
    states.state,
    coalesce((lag(states.highest_rate) over by_rate + states.lowest_rate) / 2, states.lowest_rate) as lower_rate,
    coalesce((lead(states.lowest_rate) over by_rate + states.highest_rate) / 2, states.highest_rate) as upper_rate,
    states.mean_rate,
    states.stationary_share,
    states.n_rows,
    majority_true_states.true_state
from states
left join majority_true_states
    on states.method = majority_true_states.method and states.state = majority_true_states.state
window by_rate as (partition by states.method order by states.state)
