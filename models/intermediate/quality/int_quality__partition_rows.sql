select
    *,
    greatest(0d, 0d{% for column in get_numeric_feature_columns() %}, abs({{ column }}){% endfor %}) as largest_feature
from {{ ref('int_partition__rows') }}
