{#
    Return the ICRS components of the local unit vectors at the position `ra_deg`, `dec_deg` (SQL expressions). The
    result maps an axis (x, y, z) and then a direction (radial, east, north) to a SQL expression.
#}
{% macro compute_sky_axes(ra_deg='ra_deg', dec_deg='dec_deg') %}
    {% set cos_ra, sin_ra = 'cos(radians(' ~ ra_deg ~ '))', 'sin(radians(' ~ ra_deg ~ '))' %}
    {% set cos_dec, sin_dec = 'cos(radians(' ~ dec_deg ~ '))', 'sin(radians(' ~ dec_deg ~ '))' %}
    {{ return({
        'x': {'radial': cos_dec ~ ' * ' ~ cos_ra, 'east': '-' ~ sin_ra, 'north': '-' ~ sin_dec ~ ' * ' ~ cos_ra},
        'y': {'radial': cos_dec ~ ' * ' ~ sin_ra, 'east': cos_ra, 'north': '-' ~ sin_dec ~ ' * ' ~ sin_ra},
        'z': {'radial': sin_dec, 'east': '0', 'north': cos_dec},
    }) }}
{% endmacro %}

{#
    Return a SQL expression for the angle in degrees between the positions a and b, given in degrees. The haversine
    formula stays accurate at small separations.
#}
{% macro compute_separation_deg(ra_a, dec_a, ra_b, dec_b) -%}
    2 * degrees(asin(least(1, sqrt(
        pow(sin(radians({{ dec_a }} - {{ dec_b }}) / 2), 2)
        + cos(radians({{ dec_a }})) * cos(radians({{ dec_b }})) * pow(sin(radians({{ ra_a }} - {{ ra_b }}) / 2), 2)
    ))))
{%- endmacro %}

{#
    Select the rows of the relation `stars` with the centre of their `group_column` (`centre_ra_deg`, `centre_dec_deg`),
    their separation from it (`offset_deg`), and their proper motion projected on the centre's three directions
    (`east_mas_yr`, `north_mas_yr`, `radial_mas_yr`).

    The computation uses vectors, because neither angles nor pmra can be averaged across RA = 0 or a pole.
#}
{% macro add_centre_offsets(stars, group_column) -%}
    {%- set star_axes = compute_sky_axes() -%}
    {%- set centre_axes = compute_sky_axes('centre_ra_deg', 'centre_dec_deg') -%}
    select
        *,
        {% for axis in star_axes %}
            sum({{ star_axes[axis].radial }}) over (partition by {{ group_column }}) as sum_{{ axis }},
        {% endfor %}
        pmod(degrees(atan2(sum_y, sum_x)), 360) as centre_ra_deg,
        degrees(atan2(sum_z, hypot(sum_x, sum_y))) as centre_dec_deg,
        {{ compute_separation_deg('ra_deg', 'dec_deg', 'centre_ra_deg', 'centre_dec_deg') }} as offset_deg
        {%- for direction in ('east', 'north', 'radial') %},
            {% for axis in star_axes -%}
                (pmra_mas_yr * {{ star_axes[axis].east }} + pmdec_mas_yr * {{ star_axes[axis].north }})
                * {{ centre_axes[axis][direction] }} {{ '+' if not loop.last }}
            {% endfor %} as {{ direction }}_mas_yr
        {%- endfor %}
    from {{ stars }}
{%- endmacro %}
