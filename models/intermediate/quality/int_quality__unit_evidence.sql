{#- The denominator of each parallax fraction is at least this, so that a few unusual stars are not evidence. -#}
{%- set min_star_count = 10 -%}
{#- The HEALPix level that is decoded from an id. Its pixels are 0.23 degrees wide. -#}
{%- set level = 8 -%}
{%- set max_id_separation_deg = 0.5 -%}

with parallax_evidence as (

    select
        -- 1 au/yr is 4.74 km/s. Even parallaxes that are only noise give velocities far below 3,000 km/s.
        count_if(4.74 * sqrt(power(pmra_mas_yr, 2) + power(pmdec_mas_yr, 2)) > 3000 * abs(parallax_mas))
        / greatest(count(*), {{ min_star_count }}) as fast_star_fraction,
        -- Measurement errors alone scatter the parallaxes of the brightest distant sources by about 0.01 mas.
        count_if(abs(parallax_mas) < 0.01) / greatest(count(*), {{ min_star_count }}) as small_parallax_fraction,
        count_if(abs(parallax_mas) < 0.1 and parallax_error_mas > 0 and parallax_error_mas < 0.001)
        / greatest(count(*), {{ min_star_count }}) as small_error_fraction
    from {{ ref('stars') }}
    where is_possible and parallax_mas != 0

),

-- A Gaia id starts with the nested HEALPix index of its position: 4 bits for the base pixel, and then the interleaved
-- bits of the coordinates x and y within it. Staging has added 360 to a negative right ascension.
positions as (

    select
        dec_deg as latitude,
        if(ra_deg > 180, ra_deg - 360, ra_deg) as longitude,
        abs(dec_deg) <= 1.571 and (ra_deg <= 6.284 or ra_deg >= 356.858) as may_be_radians,
        if(source_id >= 4294967296, shiftright(source_id, 59), null) as base_pixel,
        {% for axis, first_bit in [('x', 57), ('y', 58)] %}
            {{ 0.5 ** (level + 1) }}
            {% for bit in range(level) %}
                + (shiftright(source_id, {{ first_bit - 2 * bit }}) & 1) / {{ 2 ** (bit + 1) }}
            {% endfor %} as {{ axis }}{{ ',' if not loop.last }}
        {% endfor %}
    from {{ ref('stars') }}
    where is_possible

),

-- The ring coordinate runs from 0 at the north pole to 4 at the south pole (Gorski et al. 2005).
rings as (

    select
        *,
        2 + shiftright(base_pixel, 2) - x - y as ring,
        2 * (base_pixel & 3) + if(shiftright(base_pixel, 2) = 1, 0, 1) as base_longitude
    from positions

),

id_positions as (

    select
        *,
        asin(
            if(abs(2 - ring) <= 1, (2 - ring) * 2 / 3, sign(2 - ring) * (1 - power(2 - abs(2 - ring), 2) / 3))
        ) as id_dec,
        pi() / 4 * (base_longitude + (x - y) / least(1, 2 - abs(2 - ring))) as id_ra
    from rings

),

id_matches as (

    select
        *,
        {% for name, factor in [('matches_in_radians', '1'), ('matches_in_degrees', 'radians(1)')] %}
            sin(id_dec) * sin({{ factor }} * latitude)
            + cos(id_dec) * cos({{ factor }} * latitude) * cos(id_ra - {{ factor }} * longitude)
            > cos(radians({{ max_id_separation_deg }})) as {{ name }}{{ ',' if not loop.last }}
        {% endfor %}
    from id_positions

),

position_evidence as (

    select
        count_if(may_be_radians and matches_in_radians and not matches_in_degrees)
        / greatest(count_if(may_be_radians), 1) as radian_id_fraction,
        -- The mean density in the occupied cells of 0.01 by 0.01 degrees.
        10000 * count_if(may_be_radians) / greatest(
            count(distinct if(may_be_radians, floor(100 * longitude) * 1000 + floor(100 * latitude), null)), 1
        ) as stars_per_square_deg,
        -- This is near 1 if the whole sky is in radians.
        if(
            bool_and(may_be_radians) and max(latitude) - min(latitude) > 2,
            1 - abs(1 - (max(longitude) - min(longitude)) / (2 * pi())),
            0
        ) as radian_range_fraction
    from id_matches

)

select
    parallax_evidence.*,
    position_evidence.*
from parallax_evidence cross join position_evidence
