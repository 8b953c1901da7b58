{#
    Select the rows of `relation` with heliocentric Galactic X, Y, Z (pc) and U, V, W (km/s) and their first-order
    errors. `relation` must have a position, proper motions, a radial velocity and `distance_pc`, with their errors.
    `centre_error_deg` is a SQL expression for the error of the direction. Set `has_correlations` if the rows have
    Gaia's three correlation columns.

    For each Galactic axis, let radial, east and north be the components along it of the unit vectors that point away
    from the Sun, east and north. The position is distance * radial. The velocity is radial_velocity * radial +
    transverse, where transverse is the sum of the components of the two transverse velocities. That sum is proportional
    to the distance and so decreases as the parallax increases, which gives the terms with a parallax correlation their
    negative sign.
#}
{% macro add_galactic_phase_space(relation, centre_error_deg='0', has_correlations=false) -%}
    {#-
        This matrix rotates the ICRS to the frame of `compute_galactic_coordinates` (Hipparcos catalogue, eq. 1.5.11).
    #}
    {%- set rotation = {
        'x': (-0.0548755604162154, -0.8734370902348850, -0.4838350155487132),
        'y': (0.4941094278755837, -0.4448296299600112, 0.7469822444972189),
        'z': (-0.8676661490190047, -0.1980763734312015, 0.4559837761750669),
    } %}
    {%- set velocity_names = {'x': 'u', 'y': 'v', 'z': 'w'} %}
    {%- set icrs = compute_sky_axes() %}
    {%- set directions = ('radial', 'east', 'north') -%}
    select
        * except (
            {%- for axis in rotation %}{{ axis }}_radial, {{ axis }}_east, {{ axis }}_north, {% endfor -%}
            east_km_s, north_km_s, east_error_km_s, north_error_km_s, relative_error
        )
        {%- for axis in rotation %},
            distance_pc * {{ axis }}_radial as galactic_{{ axis }}_pc,
            hypot(
                distance_error_pc * {{ axis }}_radial,
                distance_pc * radians({{ centre_error_deg }}) * hypot({{ axis }}_east, {{ axis }}_north)
            ) as galactic_{{ axis }}_error_pc
        {%- endfor %}
        {%- for axis, velocity_name in velocity_names.items() %},
            {%- set transverse = '(east_km_s * ' ~ axis ~ '_east + north_km_s * ' ~ axis ~ '_north)' %}
            {%- set distance_term = transverse ~ ' * relative_error' %}
            {%- set east_term = 'east_error_km_s * ' ~ axis ~ '_east' %}
            {%- set north_term = 'north_error_km_s * ' ~ axis ~ '_north' %}
            radial_velocity_km_s * {{ axis }}_radial + {{ transverse }} as {{ velocity_name }}_km_s,
            sqrt(
                pow(radial_velocity_error_km_s * {{ axis }}_radial, 2)
                + pow({{ distance_term }}, 2) + pow({{ east_term }}, 2) + pow({{ north_term }}, 2)
                {%- if has_correlations %}
                    + 2 * coalesce(pmra_pmdec_corr, 0) * {{ east_term }} * {{ north_term }}
                    - 2 * {{ distance_term }}
                    * (coalesce(parallax_pmra_corr, 0) * {{ east_term }}
                    + coalesce(parallax_pmdec_corr, 0) * {{ north_term }})
                {%- endif %}
            ) as {{ velocity_name }}_error_km_s
        {%- endfor %}
    from (
        select
            *,
            {% for axis, coefficients in rotation.items() %}{% for direction in directions -%}
                {% for icrs_axis in icrs -%}
                    {{ coefficients[loop.index0] }}d * {{ icrs[icrs_axis][direction] }}{{ ' + ' if not loop.last }}
                {%- endfor %}
                    as {{ axis }}_{{ direction }},
            {% endfor %}{% endfor -%}
            {{ compute_transverse_velocity('pmra_mas_yr', 'distance_pc') }} as east_km_s,
            {{ compute_transverse_velocity('pmdec_mas_yr', 'distance_pc') }} as north_km_s,
            {{ compute_transverse_velocity('pmra_error_mas_yr', 'distance_pc') }} as east_error_km_s,
            {{ compute_transverse_velocity('pmdec_error_mas_yr', 'distance_pc') }} as north_error_km_s,
            distance_error_pc / distance_pc as relative_error
        from {{ relation }}
    )
{%- endmacro %}
