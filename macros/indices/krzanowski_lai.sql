{#-
Return the index of Krzanowski & Lai (1988), |D(k) / D(k + 1)|, where D is the decrease of k^(2/p) W from the previous
fit.
-#}
{% macro index_krzanowski_lai() -%}
{%- set scaled_ss = 'pow(k, try_divide(2, p)) * within_ss' -%}
abs(try_divide((lag({{ scaled_ss }}) over sweep) - {{ scaled_ss }}, {{ scaled_ss }} - lead({{ scaled_ss }}) over sweep))
{%- endmacro %}
