select
    method,
    true_state,
    state,
    sum(n_rows) as n_rows
from {{ ref('int_bandwidth__transition_sums') }}
where true_state is not null
group by method, true_state, state
