{#- Return the index of Ratkowsky & Lance (1978): sqrt(mean over features j of B_j / T_j, divided by k). -#}
{% macro index_ratkowsky_lance() -%}
sqrt(try_divide(
    {{ sum_array('zip_with(between_by_feature, total_by_feature, (b, t) -> if(t > 0, b / t, 0))') }}, p * n_groups
))
{%- endmacro %}
