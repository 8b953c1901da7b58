select * from {{ ref('confusion_matrix') }}
where is_chosen
