{#- Return the index of Scott & Symons (1971), n log(|T| / |W|). -#}
{% macro index_scott() -%}
n * (total_log_det - within_log_det)
{%- endmacro %}
