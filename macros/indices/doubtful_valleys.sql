{#-
Return the number of boundaries between neighbouring groups whose density dip is shallow or not significant (see
starhouse_udfs/model_selection/separation.py).
-#}
{% macro index_doubtful_valleys() -%}
n_doubtful
{%- endmacro %}
