with cell_counts as (

    select
        algorithm,
        label,
        predicted_label,
        count(*) as n_rows
    from {{ ref('test_predictions') }}
    group by algorithm, label, predicted_label

),

-- Every class in the training split has at least one test row.
classes as (

    select distinct label from {{ ref('test_predictions') }}

),

best_candidates as (

    select * from {{ ref('classifier_candidates') }}
    where is_best_of_algorithm

)

select
    best_candidates.algorithm,
    best_candidates.is_chosen,
    actual.label,
    predicted.label as predicted_label,
    coalesce(cell_counts.n_rows, 0) as n_rows
from best_candidates
cross join classes as actual
cross join classes as predicted
left join cell_counts
    on
        best_candidates.algorithm = cell_counts.algorithm
        and actual.label = cell_counts.label
        and predicted.label = cell_counts.predicted_label
