{#
    Select the keys of `model` that are duplicated or have a null in `columns`. The key consists of `columns` and the
    `nullable` columns. dbt's `unique` test takes only one column, and together with `not_null` would read each table
    twice.
#}
{% test primary_key(model, columns, nullable=[]) %}
{{ config(tags=['starhouse_check']) }}

select {{ (columns + nullable) | join(', ') }}, count(*) as n_rows_with_key
from {{ model }}
group by all
having count(*) > 1{% for column in columns %} or {{ column }} is null{% endfor %}
{% endtest %}
