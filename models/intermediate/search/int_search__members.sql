{#- Detections of one cluster share most of their members, and distinct clusters share less than this fraction. #}
{%- set min_duplicate_fraction = 0.3 %}

-- Overlapping tiles detect a cluster more than once, and some tiles contain only part of it. A candidate is dropped as
-- a duplicate if at least `min_duplicate_fraction` of its members are also in a larger candidate from another tile.
-- There are far fewer members than field stars, so one task evaluates all the windows without another shuffle.
with candidates as (

    select /*+ repartition(1) */ * from {{ ref('int_search__candidates') }}

),

candidates_with_largest_tiles as (

    select
        *,
        {% if var('cluster_column') %}
            -- Clusters from cluster_column are all kept, even if they share members.
            tile_id as largest_tile_id
        {% else %}
            max_by(tile_id, (not is_tail, n_members, candidate_id)) over (partition by source_id) as largest_tile_id
        {% endif %}
    from candidates

),

candidates_with_overlaps as (

    select
        *,
        count_if({{ is_member() }} and largest_tile_id != tile_id)
            over (partition by candidate_id) as n_in_larger
    from candidates_with_largest_tiles

),

deduplicated_members as (

    select
        * except (probability),
        {% if var('cluster_column') %}
            probability,
        {% else %}
            -- Tiles are fitted independently, so a star's probabilities may sum to more than 1 and are normalised.
            probability / greatest(1, sum(probability) over (partition by source_id)) as probability,
        {% endif %}
        dense_rank() over (order by significance desc, given_name asc, candidate_id asc) as cluster_id
    from candidates_with_overlaps
    where n_in_larger < {{ min_duplicate_fraction }} * n_members

)

select /*+ broadcast(deduplicated_members) */
    deduplicated_members.* except (candidate_id, tile_id, n_members, source_id, largest_tile_id, n_in_larger),
    stars.*
from deduplicated_members
inner join {{ ref('stars') }} as stars on deduplicated_members.source_id = stars.source_id
where deduplicated_members.probability >= {{ adapter.get_threshold('MIN_LISTED_PROBABILITY') }}
