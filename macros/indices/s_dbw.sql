{#- Return S_Dbw (Halkidi & Vazirgiannis 2001): the average scattering plus the between-group density. -#}
{% macro index_s_dbw() -%}
{{ compute_average_scattering() }} + density_between
{%- endmacro %}
