-- This is the only pass over the trace that assigns states. Downstream models aggregate these sums.
with selected_partitions as (

    select
        partitions.method,
        partitions.edges
    from {{ ref('int_bandwidth__state_partitions') }} as partitions
    left join {{ ref('int_bandwidth__mixture_scores') }} as mixtures on partitions.k = mixtures.k
    where partitions.method != 'gmm' or mixtures.is_chosen

),

stays_with_states as (

    select /*+ broadcast(selected_partitions) */
        selected_partitions.method,
        trace.*,
        {{ find_state('trace.rate', 'selected_partitions.edges') }} as state,
        {{ find_state('trace.next_rate', 'selected_partitions.edges') }} as next_state
    from {{ ref('int_bandwidth__stays') }} as trace
    cross join selected_partitions

)

select
    method,
    state,
    next_state,
    true_state,
    next_true_state,
    count(*) as n_rows,
    sum(duration) as duration,
    sum(rate * duration) as volume,
    min(rate) as lowest_rate,
    max(rate) as highest_rate
from stays_with_states
group by method, state, next_state, true_state, next_true_state
