{#- Return the index of Friedman & Rubin (1967): the trace of W^-1 B. -#}
{% macro index_friedman() -%}
{{ sum_array('transform(within_inverse_between, (column_j, j) -> column_j[j])') }}
{%- endmacro %}
