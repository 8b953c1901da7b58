{#-
Return the C-index of Hubert & Levin (1976), (S - S_min) / (S_max - S_min). S is the sum of the within-group distances,
and S_min and S_max are the minimum and maximum sums over the same number of pairs.
-#}
{% macro index_c_index() -%}
try_divide(observed_distance_sum - min_distance_sum, max_distance_sum - min_distance_sum)
{%- endmacro %}
