{#
    Select the maximum-likelihood estimate of a Markov fluid, with one row per method and ordered pair of states.
    `transition_sums` is a relation with the columns method, n_rows, duration and volume, and the two state columns that
    `state_column` and `next_state_column` name.

    An off-diagonal entry (i, j) of the generator is the number of jumps from i to j divided by the time spent in i. A
    state's stationary probability is its fraction of the total time, and its mean rate is its volume divided by its
    time.
#}
{% macro estimate_markov_chain(transition_sums, state_column='state', next_state_column='next_state') -%}
with state_totals as (

    select
        method,
        {{ state_column }} as state,
        sum(duration) as duration,
        sum(volume) / sum(duration) as mean_rate,
        sum(duration) / sum(sum(duration)) over (partition by method) as stationary_share
    from {{ transition_sums }}
    group by method, {{ state_column }}

),

jump_counts as (

    select method, {{ state_column }} as from_state, {{ next_state_column }} as to_state, sum(n_rows) as n_jumps
    from {{ transition_sums }}
    where {{ state_column }} != {{ next_state_column }}
    group by all

),

state_pairs as (

    select
        origin.method,
        origin.state as from_state,
        target.state as to_state,
        coalesce(jump_counts.n_jumps, 0) as n_jumps,
        origin.duration,
        origin.mean_rate,
        origin.stationary_share
    from state_totals as origin
    inner join state_totals as target on origin.method = target.method
    left join jump_counts
        on origin.method = jump_counts.method
        and origin.state = jump_counts.from_state and target.state = jump_counts.to_state

)

select
    * except (duration),
    if(from_state = to_state, -sum(n_jumps) over (partition by method, from_state), n_jumps) / duration as jump_rate
from state_pairs
{%- endmacro %}

{#
    Return a SQL expression for the 1-based index of the state whose interval contains `rate`. `edges` is the array of
    boundaries between the states.
#}
{% macro find_state(rate, edges='edges') -%}
    size(filter({{ edges }}, edge -> edge < {{ rate }})) + 1
{%- endmacro %}
