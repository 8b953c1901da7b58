{#- Return the trace of W, which is the within-group sum of squares (Edwards & Cavalli-Sforza 1965). -#}
{% macro index_trace_w() -%}
within_ss
{%- endmacro %}
