{#- This is a typical radial velocity of a cluster, whose projection on the sky changes across it. #}
{%- set typical_radial_velocity_km_s = 20 %}
{%- set has_cluster_rows = find_catalogue_column('catalogue', ['ra']) and not find_member_id_column('catalogue') %}
{%- set target = none if var('cluster_column') else parse_search_target().get('name') %}

with catalogue_entries as (

{% if has_cluster_rows %}

    select distinct
        {{ read_catalogue_name('catalogue') }} as name,
        string({{ find_catalogue_column('catalogue', ['AllNames', 'other_names']) or 'null' }}) as other_names,
        {{ read_catalogue_number('catalogue', ['ra']) }} as ra_deg,
        {{ read_catalogue_number('catalogue', ['dec']) }} as dec_deg,
        {{ read_catalogue_number('catalogue', ['parallax']) }} as parallax_mas,
        {{ read_catalogue_number('catalogue', ['pmra']) }} as pmra_mas_yr,
        {{ read_catalogue_number('catalogue', ['pmdec']) }} as pmdec_mas_yr,
        {{ read_catalogue_number('catalogue', ['r50', 'half_radius_deg']) }} as half_radius_deg,
        try_cast({{ read_catalogue_number('catalogue', ['N', 'nbstars07', 'Nstars', 'n_members']) }} as bigint)
            as n_members,
        hypot({{ read_catalogue_number('catalogue', ['s_pmRA']) }}, {{ read_catalogue_number('catalogue', ['s_pmDE']) }})
            as motion_spread_mas_yr,
        {{ read_catalogue_number('catalogue', ['s_Plx']) }} as parallax_spread_mas
    from {{ source('catalogues', 'catalogue') }}

{% else %}

    with probable_members as (

        select * from ({{ select_listed_members('catalogue') }})
        where probability >= {{ adapter.get_threshold('MEMBER_PROBABILITY') }}

    )

    select
        name,
        string(null) as other_names,
        max(centre_ra_deg) as ra_deg,
        max(centre_dec_deg) as dec_deg,
        median(parallax_mas) as parallax_mas,
        median(east_mas_yr) as pmra_mas_yr,
        median(north_mas_yr) as pmdec_mas_yr,
        median(offset_deg) as half_radius_deg,
        count(*) as n_members,
        double(null) as motion_spread_mas_yr,
        double(null) as parallax_spread_mas
    from ({{ add_centre_offsets('probable_members', 'name') }})
    group by name

{% endif %}

),

-- A cluster is about as deep as it is wide, and the projection of its velocity changes across it. Its parallax and its
-- velocity therefore vary by a fraction equal to its radius in radians, which stands in for a missing spread.
entries_with_spreads as (

    select
        * except (motion_spread_mas_yr, parallax_spread_mas),
        coalesce(motion_spread_mas_yr, radians(half_radius_deg) * hypot(
            hypot(pmra_mas_yr, pmdec_mas_yr),
            {{ typical_radial_velocity_km_s }} * coalesce(parallax_mas, 0) / ({{ compute_transverse_velocity(1, 1000) }})
        ), 0) as motion_spread_mas_yr,
        coalesce(parallax_spread_mas, radians(half_radius_deg) * abs(parallax_mas), 0) as parallax_spread_mas
    from catalogue_entries

)

{% if target %}
    {%- set target_name = normalise_cluster_name(adapter.sql_string(target)) %}
    -- A match on an entry's primary name takes precedence over matches on other_names.
    select
        * except (matches_name, matches_other_name),
        if(any(matches_name) over (), matches_name, matches_other_name) as is_target
    from (
        select
            *,
            {{ normalise_cluster_name('name') }} <=> {{ target_name }} as matches_name,
            array_contains({{ list_cluster_names('name', 'other_names') }}, {{ target_name }}) as matches_other_name
        from entries_with_spreads
    )
{% else %}
    select
        *,
        false as is_target
    from entries_with_spreads
{% endif %}
