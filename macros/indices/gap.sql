{#-
Return the gap statistic of Tibshirani et al. (2001): the mean log(W / n) of uniform reference data in the same bounding
box, minus the fit's log(W / n).
-#}
{% macro index_gap() -%}
reference_log_variance - ln(within_ss / n)
{%- endmacro %}

{#-
Return the merit that ranks first the smallest k whose gap is at least the next k's gap minus its standard error, which
is the selection rule of Tibshirani et al. (2001).
-#}
{% macro compute_gap_merit() -%}
if({{ index_gap() }} >= lead({{ index_gap() }} - reference_error) over sweep, -k, null)
{%- endmacro %}
