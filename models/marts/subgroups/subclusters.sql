with summaries as (

    {{ summarise_clusters(ref('int_subgroups__moments'), ref('int_subgroups__best_k')) }}

),

centres as (

    select
        members.scope_id,
        members.subcluster_id,
        {{ aggregate_centre_columns('members', 'input_rows') }}
    from {{ ref('subcluster_members') }} as members
    inner join {{ ref('int_subgroups__rows') }} as input_rows on members.point_id = input_rows.point_id
    where members.is_member
    group by members.scope_id, members.subcluster_id

)

select
    summaries.scope_id,
    summaries.scope_id - {{ get_second_level_offset() }} as cluster_id,
    summaries.cluster_id as subcluster_id,
    summaries.* except (scope_id, cluster_id),
    centres.* except (scope_id, subcluster_id)
from summaries
inner join centres on summaries.scope_id = centres.scope_id and summaries.cluster_id = centres.subcluster_id
