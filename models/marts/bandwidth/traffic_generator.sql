with estimates as (

    {{ estimate_markov_chain(ref('int_bandwidth__transition_sums')) }}

),

states as (

    select * from {{ ref('traffic_states') }}

),

true_chain as (

    select
        *,
        count(*) over () as n_cells
    from {{ ref('int_bandwidth__true_chain') }}

),

-- Two generators can be compared entry by entry only if their states correspond one to one.
estimates_with_true_rates as (

    select
        estimates.*,
        true_chain.jump_rate as true_jump_rate,
        count(*) over by_method = true_chain.n_cells
        and size(collect_set(origin.true_state) over by_method) = sqrt(true_chain.n_cells) as is_one_to_one
    from estimates
    inner join states as origin on estimates.method = origin.method and estimates.from_state = origin.state
    inner join states as target on estimates.method = target.method and estimates.to_state = target.state
    left join true_chain on origin.true_state = true_chain.from_state and target.true_state = true_chain.to_state
    window by_method as (partition by estimates.method)

)

select
    method,
    from_state,
    to_state,
    n_jumps,
    jump_rate,
    case when is_one_to_one then true_jump_rate end as true_jump_rate,
    case when is_one_to_one then try_divide(jump_rate, true_jump_rate) - 1 end as relative_error
from estimates_with_true_rates
