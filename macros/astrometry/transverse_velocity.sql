{#
    Return a SQL expression for the velocity in km/s of the proper motion `motion_mas_yr` at `distance_pc`. One au per
    year is 4.740470463533 km/s.
#}
{% macro compute_transverse_velocity(motion_mas_yr, distance_pc) -%}
    4.740470463533d * {{ motion_mas_yr }} * {{ distance_pc }} / 1000
{%- endmacro %}
