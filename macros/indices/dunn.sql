{#- Return Dunn's (1974) index: the minimum between-group distance over the maximum within-group distance. -#}
{% macro index_dunn() -%}
try_divide(min_between_distance, max_within_distance)
{%- endmacro %}
