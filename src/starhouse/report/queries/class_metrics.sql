select * from {{ ref('classifier_metrics') }}
where is_chosen and average = 'class'
order by label
