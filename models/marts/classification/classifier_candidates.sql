{%- set key_columns = ['candidate_id', 'algorithm', 'parameters', 'fold'] %}

with class_metrics as (

    {{ compute_class_metrics(ref('int_classify__cross_validation'), key_columns) }}

),

fold_metrics as (

    {{ average_class_metrics('class_metrics', key_columns) }}

),

candidate_scores as (

    select
        candidate_id,
        algorithm,
        parameters,
        -- Scores are rounded so that the order of a floating-point sum cannot break a tie.
        round(avg({{ var('selection_metric') }}), 12) as cv_score,
        round(stddev_samp({{ var('selection_metric') }}), 12) as cv_score_sd
    from fold_metrics
    group by candidate_id, algorithm, parameters

)

select
    *,
    rank() over (order by cv_score desc) as rank,
    row_number() over (partition by algorithm order by cv_score desc, candidate_id asc) = 1 as is_best_of_algorithm,
    row_number() over (order by cv_score desc, candidate_id asc) = 1 as is_chosen
from candidate_scores
