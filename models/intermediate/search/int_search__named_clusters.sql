{#- The position in search_target may always differ from a cluster's centre by this angle. #}
{%- set min_tolerance_deg = 0.03 %}
{#- It may also differ by this multiple of the cluster's half radius. #}
{%- set tolerance_half_radii = 3 %}
{%- set target = parse_search_target() %}

-- depends_on: {{ ref('int_quality__stars_gate') }}
select /*+ broadcast(names) */
    names.* except (target_rank),
    clusters.* except (cluster_id, given_name)
from {{ ref('int_search__clusters') }} as clusters
inner join {{ ref('int_search__names') }} as names on clusters.cluster_id = names.cluster_id
{% if 'ra_deg' in target %}
    {%- set offset = compute_separation_deg('clusters.ra_deg', 'clusters.dec_deg', target.ra_deg, target.dec_deg) %}
    {%- set max_offset = '(' ~ min_tolerance_deg ~ ' + ' ~ tolerance_half_radii ~ ' * clusters.half_radius_deg)' %}
    where {{ offset }} < {{ max_offset }}
    order by {{ offset }} / {{ max_offset }}, clusters.cluster_id
    limit 1
{% elif target and var('cluster_column') %}
    where {{ normalise_cluster_name('clusters.given_name') }}
        = {{ normalise_cluster_name(adapter.sql_string(target.name)) }}
{% elif target %}
    where names.target_rank is not null
    order by names.target_rank, clusters.cluster_id
    limit 1
{% endif %}
