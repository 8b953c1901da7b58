-- A group is swept again if its RMS radius is at most `max_dispersion` times the scope's, it has at least
-- `min_group_size` members, and it does not contain every row of the scope.
with compact_clusters as (

    select cluster_id from {{ ref('int_partition__cluster_summaries') }}
    where dispersion <= {{ var('max_dispersion') }} and n_members >= {{ var('min_group_size') }} and share < 1

),

compact_members as (

    select /*+ broadcast(compact_clusters) */
        memberships.point_id,
        memberships.cluster_id
    from {{ ref('int_partition__assignments') }} as memberships
    inner join compact_clusters on memberships.cluster_id = compact_clusters.cluster_id
    where memberships.is_member

)

select
    {{ get_second_level_offset() }} + compact_members.cluster_id as scope_id,
    input_rows.* except (scope_id, removed_by)
from {{ ref('int_partition__rows') }} as input_rows
inner join compact_members on input_rows.point_id = compact_members.point_id
where input_rows.scope_id = 1
