{#
    Convert the ICRS coordinates `ra_deg` and `dec_deg` (SQL expressions) to Galactic coordinates. Returns a dictionary
    with the SQL expressions `l_deg` and `b_deg`.

    The frame is that of the Gaia Archive's l and b (Gaia documentation, section on transformations of astrometric
    data): the pole is at (192.85948, 27.12825) and the node at l = 32.93192. The unit vector is decomposed along the
    pole, along the node, and along the normal to both. Unlike asin, atan2 keeps b accurate near the poles.
#}
{% macro compute_galactic_coordinates(ra_deg, dec_deg) %}
    {% set delta_ra = 'radians(' ~ ra_deg ~ ' - 192.85948d)' %}
    {% set sin_dec, cos_dec = 'sin(radians(' ~ dec_deg ~ '))', 'cos(radians(' ~ dec_deg ~ '))' %}
    {% set sin_pole, cos_pole = 'sin(radians(27.12825d))', 'cos(radians(27.12825d))' %}
    {% set along_pole = sin_dec ~ ' * ' ~ sin_pole ~ ' + ' ~ cos_dec ~ ' * ' ~ cos_pole ~ ' * cos(' ~ delta_ra ~ ')' %}
    {% set along_normal = sin_dec ~ ' * ' ~ cos_pole ~ ' - ' ~ cos_dec ~ ' * ' ~ sin_pole ~ ' * cos(' ~ delta_ra ~ ')' %}
    {% set along_node = cos_dec ~ ' * sin(' ~ delta_ra ~ ')' %}
    {{ return({
        'l_deg': 'pmod(32.93192d + degrees(atan2(' ~ along_normal ~ ', ' ~ along_node ~ ')), 360)',
        'b_deg': 'degrees(atan2(' ~ along_pole ~ ', sqrt(pow(' ~ along_normal ~ ', 2) + pow(' ~ along_node ~ ', 2))))',
    }) }}
{% endmacro %}
