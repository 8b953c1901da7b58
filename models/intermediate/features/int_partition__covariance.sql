{%- set feature_columns = get_feature_columns() %}

select
    scope_id,
    array(
        {% for row in feature_columns %}
            {% for column in feature_columns[:loop.index] %}
                covar_pop({{ row }}, {{ column }}){{ ', ' if not loop.last }}
            {% endfor %}
            {{ ',' if not loop.last }}
        {% endfor %}
    ) as lower_triangle
from {{ ref('int_partition__scaled_rows') }}
group by scope_id
