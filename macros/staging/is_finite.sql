{#
    Return a SQL condition that is false if `value` is null, NaN or infinite. Spark orders NaN above infinity, so one
    comparison excludes both.
#}
{% macro is_finite(value) -%}
    coalesce(abs({{ value }}) < double('inf'), false)
{%- endmacro %}
