-- A false alarm in a margin is weighted by `own_share` in each tile that detects it, so that it counts once.
with thresholds as (

    select explode(array_distinct(array(5d, 5.5d, 6d, 6.5d, 7d, 8d, {{ var('search_significance') }}d))) as threshold

),

threshold_counts as (

    select
        thresholds.threshold,
        coalesce(
            sum(if(trials.kind = 'false alarm' and trials.significance >= thresholds.threshold, trials.own_share, 0)), 0
        ) as n_false_alarms,
        coalesce(sum(if(trials.kind = 'shuffled', trials.n_stars, 0)), 0) as n_stars_shuffled
    from {{ ref('int_search__trials') }} as trials
    cross join thresholds
    group by thresholds.threshold

)

select
    threshold as min_significance,
    threshold = {{ var('search_significance') }}d as is_setting,
    {{ var('search_trials') }} as n_trials,
    n_stars_shuffled,
    n_false_alarms,
    n_false_alarms / {{ var('search_trials') }} as false_alarms_per_search,
    try_divide(1e6d * n_false_alarms, n_stars_shuffled) as false_alarms_per_million_stars
from threshold_counts
