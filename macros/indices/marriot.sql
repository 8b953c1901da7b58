{#-
Return Marriott's (1971) index, k^2 |W|, under NbClust's spelling. It is null if log |W| is 690 or more, because exp
overflows near 709.
-#}
{% macro index_marriot() -%}
if(within_log_det < 690, n_groups * n_groups * exp(within_log_det), null)
{%- endmacro %}
