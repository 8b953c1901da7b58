{#- Return the mean of the rows' silhouette coefficients (Rousseeuw 1987). -#}
{% macro index_silhouette() -%}
mean_silhouette
{%- endmacro %}
