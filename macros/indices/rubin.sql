{#- Return the determinant ratio of Friedman & Rubin (1967), |T| / |W|. -#}
{% macro index_rubin() -%}
exp(total_log_det - within_log_det)
{%- endmacro %}
