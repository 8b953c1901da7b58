{#-
Return the index of Calinski & Harabasz (1974): the ratio of the between-group to the within-group sum of squares, each
divided by its degrees of freedom.
-#}
{% macro index_calinski_harabasz() -%}
try_divide(between_ss * (n - n_groups), within_ss * (n_groups - 1))
{%- endmacro %}
