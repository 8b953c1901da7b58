{#- Each cone's members, and the other stars inside it, whose probability is null. -#}
{% set star_columns = [
    'source_id', 'designation', 'ra_deg', 'dec_deg', 'l_deg', 'b_deg',
    'pmra_mas_yr', 'pmdec_mas_yr', 'parallax_mas', 'g_mag', 'bp_rp_mag',
] -%}

with cones (cluster_id, centre_ra_deg, centre_dec_deg, radius_deg, max_members, max_field_stars) as (

    values
    {% for cluster_id, ra_deg, dec_deg, radius_deg, max_members, max_field_stars in cones %}
    (
        {{ cluster_id }}, {{ ra_deg }}d, {{ dec_deg }}d, {{ radius_deg }}d, {{ max_members }}, {{ max_field_stars }}
    ){% if not loop.last %},{% endif %}
    {% endfor %}

),

{# An equi-join on 1-degree declination bands avoids comparing every star with every cone. -#}
bands as (

    select
        *,
        explode(sequence(floor(centre_dec_deg - radius_deg), floor(centre_dec_deg + radius_deg))) as band
    from cones

),

stars_in_cones as (

    select /*+ broadcast(bands) */
        bands.cluster_id,
        {% for column in star_columns %}
        stars.{{ column }},
        {% endfor %}
        cast(null as double) as probability,
        cast(null as boolean) as is_tail,
        bands.max_field_stars as quota
    from {{ ref('stars') }} as stars
    inner join bands on floor(stars.dec_deg) = bands.band
    where
        stars.is_possible
        and stars.has_astrometry
        and cos(radians(least(bands.radius_deg, 180)))
        <= sin(radians(stars.dec_deg)) * sin(radians(bands.centre_dec_deg))
        + cos(radians(stars.dec_deg)) * cos(radians(bands.centre_dec_deg))
        * cos(radians(stars.ra_deg - bands.centre_ra_deg))

),

members_and_field_stars as (

    select
        members.cluster_id,
        {% for column in star_columns %}
        members.{{ column }},
        {% endfor %}
        members.probability,
        members.is_tail,
        cones.max_members as quota
    from {{ ref('star_cluster_members') }} as members
    inner join cones on members.cluster_id = cones.cluster_id

    union all

    select stars_in_cones.*
    from stars_in_cones
    anti join {{ ref('star_cluster_members') }} using (cluster_id, source_id)

),

ranked_stars as (

    select
        *,
        row_number() over (partition by cluster_id, probability is null order by xxhash64(source_id)) as sample_rank
    from members_and_field_stars

)

select * except (quota) from ranked_stars
where sample_rank <= quota
