{#-
Return the ratio of the observed to the expected row count in the shallowest density dip between neighbouring groups
(see starhouse_udfs/model_selection/density_dips.py).
-#}
{% macro index_valley_ratio() -%}
shallowest_valley
{%- endmacro %}
