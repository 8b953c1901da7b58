with best_candidates as (

    select
        algorithm,
        parameters,
        cv_score,
        rank
    from {{ ref('classifier_candidates') }}
    where is_best_of_algorithm

)

select *  -- noqa: RF02
from best_candidates
inner join {{ ref('classifier_metrics') }} as metrics using (algorithm)
where metrics.average = 'macro'
order by best_candidates.rank
