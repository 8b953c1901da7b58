{#- Return whether the numeric column `name` may hold longitudes: by its entry in `overrides`, or else by its name. -#}
{% macro may_be_longitude(name, overrides) %}
    {{ return(overrides[name] == 'longitude' if name in overrides else adapter.is_longitude_name(name)) }}
{% endmacro %}

{#- Return the SQL expression that shifts `longitude` by whole turns into the 360 degrees from `start`. -#}
{% macro wrap_longitude(longitude, start) -%}
    ({{ longitude }} - 360 * floor(({{ longitude }} - {{ start }}) / 360))
{%- endmacro %}

{#- Return the aggregate for the lower end of the convention that the column `longitude` follows: -180 or 0. -#}
{% macro aggregate_longitude_origin(longitude) -%}
    if(min({{ longitude }}) < 0, -180, 0)
{%- endmacro %}

{#-
Return the aggregate for the mean of `longitude`, in degrees. If the values are valid longitudes and span more than half
a turn, they may straddle the end of their range, so the result is the direction of their mean unit vector.
-#}
{% macro aggregate_mean_longitude(longitude) -%}
    {%- set direction = 'degrees(atan2(avg(sin(radians(@))), avg(cos(radians(@)))))' | replace('@', longitude) -%}
    if(
        max({{ longitude }}) - min({{ longitude }}) > 180 and min({{ longitude }}) >= -180 and max({{ longitude }}) <= 360,
        {{ wrap_longitude(direction, aggregate_longitude_origin(longitude)) }},
        avg({{ longitude }})
    )
{%- endmacro %}
