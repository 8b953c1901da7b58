-- In one dimension, silhouettes (Rousseeuw 1987) require no pairwise distances. Every rate of another state lies on the
-- same side of a rate x, so the mean distance from x to that state is the distance to its mean. Let x's state have n
-- rows with sum T, of which c rows with sum S are at most x. The distances from x within its state then sum to (c x -
-- S) + (T - S - (n - c) x).
with bins_with_states as (

    select
        partitions.k,
        histogram.rate,
        histogram.n_rows,
        {{ find_state('histogram.rate', 'partitions.edges') }} as state
    from {{ ref('int_bandwidth__histogram') }} as histogram
    cross join {{ ref('int_bandwidth__state_partitions') }} as partitions
    where partitions.method = 'gmm'

),

bins_with_state_sums as (

    select
        *,
        sum(n_rows) over cumulative as n_cumulative,
        sum(n_rows * rate) over cumulative as cumulative_sum,
        sum(n_rows) over same_state as n_in_state,
        sum(n_rows * rate) over same_state as state_sum,
        sum(n_rows * rate) over previous_state / sum(n_rows) over previous_state as previous_state_mean,
        sum(n_rows * rate) over next_state / sum(n_rows) over next_state as next_state_mean
    from bins_with_states
    window
        cumulative as (partition by k, state order by rate),
        same_state as (partition by k order by state range between current row and current row),
        previous_state as (partition by k order by state range between 1 preceding and 1 preceding),
        next_state as (partition by k order by state range between 1 following and 1 following)

),

bin_distances as (

    select
        k,
        state,
        n_rows,
        pow(rate - state_sum / n_in_state, 2) as squared_error,
        try_divide((2 * n_cumulative - n_in_state) * rate + state_sum - 2 * cumulative_sum, n_in_state - 1)
            as intra_distance,
        least(rate - previous_state_mean, next_state_mean - rate) as nearest_distance
    from bins_with_state_sums

),

mixture_scores as (

    select
        k,
        max(state) as n_states,
        sum(
            n_rows
            * coalesce(try_divide(nearest_distance - intra_distance, greatest(intra_distance, nearest_distance)), 0)
        ) / sum(n_rows) as silhouette,
        sum(n_rows * squared_error) as within_ss
    from bin_distances
    group by k

),

scores_with_elbows as (

    select
        *,
        {{ index_elbow() }} as elbow_score
    from mixture_scores
    window whole_sweep as (order by k rows between unbounded preceding and unbounded following)

)

select
    k,
    n_states,
    silhouette,
    within_ss,
    coalesce(elbow_score > 0 and elbow_score = max(elbow_score) over (), false) as is_elbow,
    -- A mixture with a component that is the most probable for no rate duplicates a smaller mixture, so it ranks last.
    row_number() over (order by n_states = k desc, round(silhouette, 9) desc, k asc) = 1 as is_chosen
from scores_with_elbows
