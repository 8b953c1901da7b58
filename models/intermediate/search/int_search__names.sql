{#- A cluster's centre may always differ from OpenNGC's by this angle. #}
{%- set min_tolerance_deg = 0.03 %}
{#- This is the radius of an entry that has none. #}
{%- set default_radius_deg = 0.03 %}
{#- OpenNGC's radii are visual. A cluster's half radius is at most this many of them, if its motion confirms it. #}
{%- set max_radius_ratio = 12 %}
{#- This limit applies if the entry has no proper motion from Gaia. #}
{%- set max_unconfirmed_radius_ratio = 5 %}
{#- Proper motions of clusters from before Gaia are wrong by up to this much. #}
{%- set ground_motion_error_mas_yr = 6 %}
{%- set mismatches = compute_mismatches('clusters', 'entries') %}
{%- set target = none if var('cluster_column') else parse_search_target().get('name') %}

with catalogue_matches as (

    {% if var('catalogue') %}
        select * from {{ ref('int_search__catalogue_matches') }}
        where is_best
    {% else %}
        select
            0 as cluster_id,
            '' as name,
            '' as other_names,
            false as is_target,
            1 as piece
        where false
    {% endif %}

),

clusters as (

    select /*+ coalesce(1), broadcast(catalogue_matches) */
        detected.*,
        catalogue_matches.name as catalogue_name,
        catalogue_matches.other_names as catalogue_other_names,
        catalogue_matches.is_target,
        catalogue_matches.piece
    from {{ ref('int_search__clusters') }} as detected
    left join catalogue_matches on detected.cluster_id = catalogue_matches.cluster_id

),

common_entries as (

    select
        * except (radius_deg),
        coalesce(radius_deg, {{ default_radius_deg }}) as radius_deg,
        if(has_gaia_motion, 0, {{ ground_motion_error_mas_yr }}) as motion_spread_mas_yr,
        0 as parallax_spread_mas
    from {{ ref('int_search__common_names') }}

),

-- Without a motion from Gaia, little but the position identifies an entry, so the centres must agree to half of the
-- smaller radius.
common_pairs as (

    select /*+ broadcast(entries) */
        clusters.cluster_id,
        clusters.n_members,
        clusters.piece,
        entries.name,
        entries.other_names,
        entries.has_gaia_motion or clusters.catalogue_name is null as needs_no_alias,
        {{ min_tolerance_deg }} + if(
            entries.has_gaia_motion,
            greatest(clusters.half_radius_deg, entries.radius_deg),
            least(clusters.half_radius_deg, entries.radius_deg) / 2
        ) as tolerance_deg,
        {{ compute_separation_deg('clusters.ra_deg', 'clusters.dec_deg', 'entries.ra_deg', 'entries.dec_deg') }}
        / tolerance_deg as position_mismatch,
        clusters.half_radius_deg / entries.radius_deg
        / if(entries.has_gaia_motion, {{ max_radius_ratio }}, {{ max_unconfirmed_radius_ratio }}) as size_mismatch,
        {{ mismatches.motion }} as motion_mismatch,
        {{ mismatches.parallax }} as parallax_mismatch,
        arrays_overlap(
            {{ list_cluster_names('clusters.catalogue_name', 'clusters.catalogue_other_names') }},
            {{ list_cluster_names('entries.name', 'entries.other_names') }}
        ) as is_catalogue_alias
    from clusters
    inner join common_entries as entries
        on
            abs(clusters.dec_deg - entries.dec_deg)
            < {{ min_tolerance_deg }} + greatest(clusters.half_radius_deg, entries.radius_deg)

),

-- An entry goes to the cluster that the catalogue identifies with it. Otherwise the rank is minus a log posterior:
-- each tolerance is two standard deviations, and the prior is proportional to the member count.
ranked_common_pairs as (

    select
        *,
        (
            not is_catalogue_alias,
            if(is_catalogue_alias, piece, 0),
            2 * (pow(position_mismatch, 2) + pow(motion_mismatch, 2) + pow(parallax_mismatch, 2))
            - ln(n_members / pow(tolerance_deg, 2))
        ) as rank_key
    from common_pairs
    where
        greatest(position_mismatch, size_mismatch, motion_mismatch, parallax_mismatch) < 1
        and (is_catalogue_alias or needs_no_alias)

),

common_name_owners as (

    select
        name,
        other_names,
        min_by(cluster_id, (rank_key, cluster_id)) as cluster_id,
        min(rank_key) as rank_key
    from ranked_common_pairs
    group by name, other_names

),

common_matches as (

    select
        cluster_id,
        min_by(name, (rank_key, name)) as common_name,
        min_by(other_names, (rank_key, name)) as common_other_names
    from common_name_owners
    group by cluster_id

),

nearest_entries as (

    {% if var('catalogue') %}
        {%- set separation = compute_separation_deg(
            'clusters.ra_deg', 'clusters.dec_deg', 'entries.ra_deg', 'entries.dec_deg'
        ) %}
        select /*+ broadcast(entries) */
            clusters.cluster_id,
            min_by(entries.name, ({{ separation }}, entries.name)) as name,
            min({{ separation }}) as separation_deg
        from clusters
        cross join {{ ref('int_search__catalogue') }} as entries
        where clusters.catalogue_name is null and entries.name is not null and entries.ra_deg + entries.dec_deg is not null
        group by clusters.cluster_id
    {% else %}
        select
            0 as cluster_id,
            '' as name,
            0d as separation_deg
        where false
    {% endif %}

),

-- The IAU specifies that the coordinates in a name are truncated, not rounded.
clusters_with_matches as (

    select /*+ broadcast(common_matches, nearest_entries) */
        clusters.*,
        common_matches.common_name,
        common_matches.common_other_names,
        if(common_matches.common_name is null, nearest_entries.name, null) as nearest_catalogue_name,
        if(common_matches.common_name is null, nearest_entries.separation_deg, null)
            as nearest_catalogue_separation_deg,
        floor(clusters.ra_deg * 240) as ra_seconds,
        floor(abs(clusters.dec_deg) * 60) as dec_arcminutes
    from clusters
    left join common_matches on clusters.cluster_id = common_matches.cluster_id
    left join nearest_entries on clusters.cluster_id = nearest_entries.cluster_id

),

clusters_with_preferred_names as (

    select
        *,
        coalesce(
            given_name,
            common_name,
            concat(catalogue_name, if(piece > 1, concat(' (part ', piece, ')'), '')),
            format_string(
                'SH J%02d%02d%02d%s%02d%02d',
                ra_seconds div 3600,
                ra_seconds % 3600 div 60,
                ra_seconds % 60,
                if(dec_deg < 0, '-', '+'),
                dec_arcminutes div 60,
                dec_arcminutes % 60
            )
        ) as preferred_name
    from clusters_with_matches

),

numbered_names as (

    select
        *,
        row_number() over (partition by preferred_name order by common_name is null, cluster_id) as name_number
    from clusters_with_preferred_names

)

select
    cluster_id,
    concat(preferred_name, if(name_number > 1, concat(' (', name_number, ')'), '')) as name,
    catalogue_name,
    nullif(concat_ws(',', nullif(common_name, preferred_name), common_other_names, catalogue_other_names), '')
        as other_names,
    {{ 'coalesce(catalogue_name, common_name) is null' if var('catalogue') else 'boolean(null)' }} as is_new,
    nearest_catalogue_name,
    nearest_catalogue_separation_deg,
    {% if target %}
        {%- set target_name = normalise_cluster_name(adapter.sql_string(target)) %}
        case
            when array_contains({{ list_cluster_names('common_name', 'common_other_names') }}, {{ target_name }}) then 0
            when is_target then piece
            when
                not exists (
                    select 1 from common_entries as entries
                    where array_contains({{ list_cluster_names('entries.name', 'entries.other_names') }}, {{ target_name }})
                )
                {% if var('catalogue') %}
                    and not exists (select 1 from {{ ref('int_search__catalogue') }} as entries where entries.is_target)
                {% endif %}
                then raise_error({{ adapter.sql_string(
                    'No cluster is named ' ~ target ~ ' in the Messier, NGC and IC lists'
                    ~ (' or the catalogue; correct search_target.' if var('catalogue')
                    else '; correct search_target, or give the setting catalogue.')
                ) }})
        end as target_rank
    {% else %}
        int(null) as target_rank
    {% endif %}
from numbered_names
