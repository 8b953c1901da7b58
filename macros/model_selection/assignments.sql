{#-
Return the predicate that the validity indices include a row: it is not noise, and its membership probability is at
least `membership_threshold`.

Parameters:
    cluster_id: The SQL expression for the row's group, which is negative for noise.
    probability: The SQL expression for the row's membership probability.
-#}
{% macro is_judged(cluster_id, probability) -%}
({{ cluster_id }} >= 0{% if var('membership_threshold') > 0 %} and {{ probability }} >= {{ var('membership_threshold') }}{% endif %})
{%- endmacro %}

{#-
Explode the points' per-fit arrays into one row per point and fit.

Parameters:
    labels: A relation with one row per point and the arrays fit_ids, cluster_ids and, if `membership_threshold` is
        positive, probabilities.

Returns:
    A query with scope_id, fit_id, cluster_id, is_judged, point_id, label, draw and f0, f1 ...
-#}
{% macro explode_assignments(labels) -%}
select
    scope_id,
    fit_ids[position] as fit_id,
    cluster_id,
    {{ is_judged('cluster_id', 'probabilities[position]') }} as is_judged,
    point_id,
    label,
    draw,
    {{ get_feature_columns() | join(', ') }}
from {{ labels }}
lateral view posexplode(cluster_ids) as position, cluster_id
{%- endmacro %}
