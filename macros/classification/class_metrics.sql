{#
    Select one-versus-rest metrics, with one row per class and combination of `key_columns`. `confusion_counts` is a
    relation with the key columns, label, predicted_label and n_rows.

    As in scikit-learn, a class is included if it is the true or the predicted label of any row, and 0 / 0 is 0.
#}
{% macro compute_class_metrics(confusion_counts, key_columns) -%}
{%- set key_list = key_columns | join(', ') -%}
with class_totals as (

    select
        {{ key_list }},
        class as label,
        sum(if(label = class and predicted_label = class, n_rows, 0)) as n_correct,
        sum(if(label = class, n_rows, 0)) as n_true,
        sum(if(predicted_label = class, n_rows, 0)) as n_predicted,
        sum(sum(if(label = class, n_rows, 0))) over (partition by {{ key_list }}) as n_total
    from {{ confusion_counts }}
    lateral view explode(array_distinct(array(label, predicted_label))) as class
    where n_rows > 0
    group by {{ key_list }}, class

)

select
    {{ key_list }},
    label,
    n_true as n_rows,
    n_correct,
    1 - (n_true + n_predicted - 2 * n_correct) / n_total as accuracy,
    coalesce(try_divide(n_correct, n_predicted), 0) as precision,
    coalesce(try_divide(n_correct, n_true), 0) as recall,
    coalesce(1 - try_divide(n_predicted - n_correct, n_total - n_true), 0) as specificity,
    2 * n_correct / (n_true + n_predicted) as f1
from class_totals
{%- endmacro %}

{#
    Select the weighted mean of each metric per combination of `key_columns`. `class_metrics` is a relation from
    `compute_class_metrics`, and `weight` is a SQL expression for a class's weight. Accuracy is not averaged: it is the
    fraction of all rows that are classified correctly.
#}
{% macro average_class_metrics(class_metrics, key_columns, weight='1') -%}
select
    {{ key_columns | join(', ') }},
    sum(n_rows) as n_rows,
    sum(n_correct) / sum(n_rows) as accuracy,
    {% for metric in ['precision', 'recall', 'specificity', 'f1'] -%}
    sum({{ weight }} * {{ metric }}) / sum({{ weight }}) as {{ metric }}{{ ',' if not loop.last }}
    {% endfor %}
from {{ class_metrics }}
group by {{ key_columns | join(', ') }}
{%- endmacro %}
