select /*+ broadcast(clusters) */
    members.cluster_id,
    clusters.name,
    members.source_id,
    members.designation,
    members.probability,
    members.is_tail,
    {{ compute_separation_deg('members.ra_deg', 'members.dec_deg', 'clusters.ra_deg', 'clusters.dec_deg') }}
        as offset_deg,
    {% for name in get_gaia_columns() %}
        members.{{ name }},
    {% endfor %}
    members.l_deg,
    members.b_deg
from {{ ref('int_search__members') }} as members
inner join {{ ref('int_search__named_clusters') }} as clusters on members.cluster_id = clusters.cluster_id
