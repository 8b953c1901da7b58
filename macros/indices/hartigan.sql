{#- Return Hartigan's (1975) index, (W(k) / W(k + 1) - 1)(n - k - 1), which measures the next fit's improvement. -#}
{% macro index_hartigan() -%}
(try_divide(within_ss, lead(within_ss) over sweep) - 1) * (n - n_groups - 1)
{%- endmacro %}
