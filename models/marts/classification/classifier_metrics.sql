{%- set key_columns = ['algorithm', 'is_chosen'] %}
{%- set metric_columns = 'n_rows, accuracy, precision, recall, specificity, f1' %}

with class_metrics as (

    {{ compute_class_metrics(ref('confusion_matrix'), key_columns) }}

)

select
    algorithm,
    is_chosen,
    'class' as average,
    label,
    {{ metric_columns }}
from class_metrics
{% for average, weight in [('macro', '1'), ('weighted', 'n_rows')] %}
    union all
    select
        algorithm,
        is_chosen,
        '{{ average }}' as average,
        null as label,
        {{ metric_columns }}
    from ({{ average_class_metrics('class_metrics', key_columns, weight) }})
{% endfor %}
