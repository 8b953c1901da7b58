{#-
Merge the moments of several groups. By the law of total variance, the pooled variance is the weighted mean of the
variances plus the weighted variance of the means.

Parameters:
    moments: A relation with `keys`, n_points and the arrays `means` and `variances`.
    keys: The comma-separated columns whose values identify the groups to merge.

Returns:
    A query with one row per value of `keys`, and n_points, means and variances.
-#}
{% macro pool_moments(moments, keys) -%}
select
    {{ keys }},
    sum(n_points) as n_points,
    {{ build_feature_array('sum(share * means[@])') }} as means,
    {{ build_feature_array('sum(share * (variances[@] + offsets[@] * offsets[@]))') }} as variances
from ({{ centre_moments(moments, keys) }})
group by {{ keys }}
{%- endmacro %}

{#-
Express each group's moments relative to all groups that have the same keys.

Parameters:
    moments: A relation with `keys`, n_points and the array `means`.
    keys: The comma-separated partition columns.

Returns:
    A query that adds `share`, the group's fraction of the rows, and `offsets`, its means minus the pooled means.
-#}
{% macro centre_moments(moments, keys) -%}
select
    *,
    n_points / sum(n_points) over key_window as share,
    {{ build_feature_array(
        'means[@] - sum(n_points * means[@]) over key_window / sum(n_points) over key_window'
    ) }} as offsets
from {{ moments }}
window key_window as (partition by {{ keys }})
{%- endmacro %}
