{%- set galactic = compute_galactic_coordinates('ra_deg', 'dec_deg') %}

with staged_stars as (

    select * from {{ ref('stg_stars') }}

),

stars_with_flags as (

    select
        *,
        {% for name, column in get_gaia_columns().items() if 'min' in column %}
            coalesce({{ name }} between {{ column.min }} and {{ column.max }}, {{ 'required' not in column }})
            {{ 'as is_possible,' if loop.last else 'and' }}
        {% endfor %}
        parallax_mas is not null and pmra_mas_yr is not null and pmdec_mas_yr is not null as has_astrometry,
        coalesce(parallax_mas > 0, false) as has_positive_parallax,
        {% if var('max_parallax_error') %}
            -- The comparison uses a product, since a ratio would accept negative parallaxes. A null error counts as 0.
            coalesce(coalesce(parallax_error_mas, 0) < {{ var('max_parallax_error') }} * parallax_mas, false)
        {% else %}
            parallax_mas is not null
        {% endif %} as has_precise_parallax
    from staged_stars

),

stars_with_distances as (

    select
        *,
        case when is_possible and has_positive_parallax then 1000 / parallax_mas end as distance_pc
    from stars_with_flags

)

select
    * except (distance_pc, is_possible, has_astrometry, has_positive_parallax, has_precise_parallax),
    case when is_possible then {{ galactic.l_deg }} end as l_deg,
    case when is_possible then {{ galactic.b_deg }} end as b_deg,
    distance_pc,
    distance_pc * cos(radians(ra_deg)) * cos(radians(dec_deg)) as x_pc,
    distance_pc * sin(radians(ra_deg)) * cos(radians(dec_deg)) as y_pc,
    distance_pc * sin(radians(dec_deg)) as z_pc,
    {{ compute_transverse_velocity('pmra_mas_yr', 'distance_pc') }} as v_ra_km_s,
    {{ compute_transverse_velocity('pmdec_mas_yr', 'distance_pc') }} as v_dec_km_s,
    is_possible,
    has_astrometry,
    has_positive_parallax,
    has_precise_parallax
from stars_with_distances
