{#- Return the index of McClain & Rao (1975): the mean within-group over the mean between-group distance. -#}
{% macro index_mcclain_rao() -%}
try_divide(within_distance / within_pairs, between_distance / between_pairs)
{%- endmacro %}
