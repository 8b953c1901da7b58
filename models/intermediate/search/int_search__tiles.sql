{%- set measurements = [
    'source_id', 'release', 'ra_deg', 'dec_deg', 'parallax_mas', 'pmra_mas_yr', 'pmdec_mas_yr', 'parallax_error_mas',
    'pmra_error_mas_yr', 'pmdec_error_mas_yr', 'parallax_pmra_corr', 'parallax_pmdec_corr', 'pmra_pmdec_corr', 'g_mag',
    'bp_rp_mag', 'ruwe', 'radial_velocity_km_s', 'radial_velocity_error_km_s',
] %}
{%- for name, raw_name in get_solution_columns().items() if has_raw_column(raw_name) %}
    {%- do measurements.append(name) %}
{%- endfor %}
{%- set measurements = measurements | join(', ') %}

{% if var('cluster_column') %}

    {% if var('search_trials') %}
        {% do exceptions.raise_compiler_error(
            'search_trials=' ~ var('search_trials')
            ~ ' requires a search, which cluster_column disables; remove one of them.'
        ) %}
    {% endif %}
    {#-
        The cluster names are read from the raw rows, since `stars` keeps only one row of a star listed in two clusters.
    #}
    {%- set column = (find_raw_column(var('cluster_column')) or {}).get('name', '') %}
    with input_memberships as (

        select distinct
            source_id,
            {{ read_label_column(var('cluster_column'))
                | replace(adapter.quote(get_staged_name(column)), adapter.quote(column)) }} as given_name
        from ({{ select_stars_with_ids() }})

    )

    select
        xxhash64(input_memberships.given_name) as tile_id,
        true as is_own,
        input_memberships.given_name,
        {{ measurements }}
    from {{ ref('int_search__stars') }}
    inner join input_memberships using (source_id)
    where input_memberships.given_name is not null

{% elif 0 < adapter.get_raw_row_count() <= var('search_tile_stars') %}

    -- The whole dataset fits in one tile, so no counting or shuffle is required.
    select /*+ coalesce(1) */ {{ measurements }} from {{ ref('int_search__stars') }}

{% else %}

    with stars_in_tiles as (

        {{ assign_stars_to_tiles(ref('int_search__stars'), ref('int_search__tile_grids')) }}

    )

    select
        tile_id,
        is_inside and parallax_mas >= min_parallax_mas and (level < 0 or parallax_mas < max_parallax_mas) as is_own,
        {{ measurements }}
    from stars_in_tiles
    where array_contains(tile_ids, tile_id)

{% endif %}
