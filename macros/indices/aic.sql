{#- Return Akaike's (1974) information criterion, -2 log L + 2 m, for m parameters. -#}
{% macro index_aic() -%}
{{ compute_information_criterion("2") }}
{%- endmacro %}
