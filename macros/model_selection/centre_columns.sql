{#-
Return the aggregate select list for a group's mean of each numeric input column, in its original unit, and for its mean
membership probability.

Parameters:
    members_alias: The alias of the table that has `probability`.
    rows_alias: The alias of the table that has x0, x1 ...
-#}
{% macro aggregate_centre_columns(members_alias, rows_alias) -%}
{% set numeric_columns = get_numeric_feature_columns() -%}
{% set aliases = make_feature_aliases('centre_', numeric_columns.values()) -%}
{% set overrides = get_treatment_overrides() if uses_auto_scaling() else {} -%}
{% for x, name in numeric_columns.items() -%}
{% set is_longitude = uses_auto_scaling() and may_be_longitude(name, overrides) -%}
{{ aggregate_mean_longitude(rows_alias ~ '.' ~ x) if is_longitude else 'avg(' ~ rows_alias ~ '.' ~ x ~ ')' }}
    as `{{ aliases[loop.index0] }}`,
{% endfor -%}
avg({{ members_alias }}.probability) as mean_probability
{%- endmacro %}
