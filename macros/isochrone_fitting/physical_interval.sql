{#
    Return the select list that converts an angular quantity and its bounds to the columns `name``unit`,
    `name`_low`unit` and `name`_high`unit`. `angular_column` is the quantity's column, with {} in place of _low or
    _high. `scale` is a SQL expression for the conversion factor, which is proportional to `distance_pc`. The relative
    errors of the quantity and of the distance are added in quadrature. If the quantity is null, its bounds are limits,
    and are only scaled.
#}
{% macro select_physical_interval(name, unit, angular_column, scale) -%}
    {%- set value = angular_column.format('') -%}
    {{ scale }} * {{ value }} as {{ name }}{{ unit }}
    {%- for suffix, sign in (('_low', '-'), ('_high', '')) %},
        {%- set bound = angular_column.format(suffix) %}
        {{ scale }} * coalesce(
            {{ value }} * exp({{ sign }}hypot(ln({{ bound }} / {{ value }}), least(distance_error_pc / distance_pc, 1))),
            {{ bound }}
        ) as {{ name }}{{ suffix }}{{ unit }}
    {%- endfor %}
{%- endmacro %}
