{#- Return whether `algorithms` has one that can find groups that are not linearly separable, such as rings. -#}
{% macro has_non_convex_algorithm() %}
    {{ return(var('algorithms') | select('in', ['dbscan', 'hdbscan', 'power_iteration', 'given']) | list | length > 0) }}
{% endmacro %}

{#-
Return the default vote's score, in nats (see starhouse_udfs/model_selection/separation.py).

Gaussians model rings and crescents poorly. So if the sweep has a non-convex algorithm, a fit whose groups are nearly
disconnected (see `index_contacts`) scores at least MIN_STRUCTURE_SCORE per group. If such a fit also has a boundary
with no density dip along a straight axis, its groups interlock. It then scores MIN_STRUCTURE_SCORE per group more than
the scope's best fit, unless every density dip of that best fit is deep.
-#}
{% macro index_separation() -%}
{#- Groups joined by at most this many edges count as disconnected, since one or two outliers add that many. -#}
{%- set max_contacts = 5 -%}
{#- A density dip with at most this ratio is an unambiguous gap, so an interlocking fit does not override it. -#}
{%- set max_deep_dip_ratio = 0.3 -%}
{%- set min_structure_score = adapter.get_threshold('MIN_STRUCTURE_SCORE') -%}
{%- if has_non_convex_algorithm() -%}
case
    when n_contacts is null or n_contacts > {{ max_contacts }} or p = 1 then score
    when shallowest_valley > {{ adapter.get_threshold('AMBIGUOUS_DIP_RATIO') }}
        and (max_by(shallowest_valley, score) over (partition by scope_id)) > {{ max_deep_dip_ratio }}
        then greatest(max(score) over (partition by scope_id), 0) + {{ min_structure_score }} * n_groups
    else greatest(score, {{ min_structure_score }} * n_groups)
end
{%- else -%}
score
{%- endif -%}
{%- endmacro %}
