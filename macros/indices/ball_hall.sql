{#- Return the index of Ball & Hall (1965): the within-group sum of squares divided by the number of groups. -#}
{% macro index_ball_hall() -%}
within_ss / n_groups
{%- endmacro %}
