{#-
Return the log Bayes factor of one Gaussian per group against a single Gaussian, in nats per row (see
starhouse_udfs/model_selection/evidence.py).
-#}
{% macro index_gaussian_gain() -%}
gain_per_row
{%- endmacro %}
