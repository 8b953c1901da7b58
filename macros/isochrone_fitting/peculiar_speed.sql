{#
    Return a SQL expression for a cluster's speed across the line of sight, in km/s, relative to a circular orbit at its
    position. It reads ra_deg, dec_deg, l_deg, b_deg, distance_pc and the proper motion, and needs no radial velocity.
    The rotation curve is flat, and the Sun is `solar_radius_pc` from the Galactic centre.

    The proper motion is rotated to Galactic axes by the position angle of the Galactic pole (Poleski 2013).
#}
{% macro compute_peculiar_speed_km_s(solar_radius_pc) -%}
    {%- set circular_speed_km_s = 220 %}
    {#- This is the Sun's velocity, including the rotation (Schoenrich et al. 2010). #}
    {%- set u, v, w = 11.1, circular_speed_km_s + 12.24, 7.25 %}
    {%- set pole_ra, pole_dec = 'radians(192.85948d)', 'radians(27.12825d)' %}
    {%- set angle %}
        atan2(
            cos({{ pole_dec }}) * sin(radians(ra_deg) - {{ pole_ra }}),
            sin({{ pole_dec }}) * cos(radians(dec_deg))
            - cos({{ pole_dec }}) * sin(radians(dec_deg)) * cos(radians(ra_deg) - {{ pole_ra }})
        )
    {%- endset %}
    {%- set cos_l, sin_l = 'cos(radians(l_deg))', 'sin(radians(l_deg))' %}
    {%- set cos_b, sin_b = 'cos(radians(b_deg))', 'sin(radians(b_deg))' %}
    {%- set angular_speed %}
        {{ circular_speed_km_s }}
        / hypot({{ solar_radius_pc }} - distance_pc * {{ cos_b }} * {{ cos_l }}, distance_pc * {{ cos_b }} * {{ sin_l }})
    {%- endset -%}
    hypot(
        {{ compute_transverse_velocity(
            '(pmra_mas_yr * cos(' ~ angle ~ ') + pmdec_mas_yr * sin(' ~ angle ~ '))', 'distance_pc'
        ) }}
        - {{ u }} * {{ sin_l }} + {{ v }} * {{ cos_l }}
        - {{ angular_speed }} * ({{ solar_radius_pc }} * {{ cos_l }} - distance_pc * {{ cos_b }}),
        {{ compute_transverse_velocity(
            '(pmdec_mas_yr * cos(' ~ angle ~ ') - pmra_mas_yr * sin(' ~ angle ~ '))', 'distance_pc'
        ) }}
        - {{ sin_b }} * ({{ u }} * {{ cos_l }} + {{ v }} * {{ sin_l }}) + {{ w }} * {{ cos_b }}
        + {{ angular_speed }} * {{ solar_radius_pc }} * {{ sin_b }} * {{ sin_l }}
    )
{%- endmacro %}
