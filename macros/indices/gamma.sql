{#-
Return the Gamma index of Baker & Hubert (1975). A comparison of a within-group with a between-group distance is
concordant if the within-group distance is the shorter, and discordant if it is the longer.
-#}
{% macro index_gamma() -%}
try_divide(concordant - discordant, concordant + discordant)
{%- endmacro %}
