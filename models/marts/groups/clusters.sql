with summaries as (

    select * from {{ ref('int_partition__cluster_summaries') }}

),

-- The centres are computed from the input rows, because a projection or a weight of 0 is not invertible.
centres as (

    select
        members.scope_id,
        members.cluster_id,
        {{ aggregate_centre_columns('members', 'input_rows') }}
    from {{ ref('cluster_members') }} as members
    inner join {{ ref('int_partition__rows') }} as input_rows
        on members.scope_id = input_rows.scope_id and members.point_id = input_rows.point_id
    where members.is_member
    group by members.scope_id, members.cluster_id

)

select
    summaries.*,
    centres.* except (scope_id, cluster_id)
from summaries
inner join centres on summaries.scope_id = centres.scope_id and summaries.cluster_id = centres.cluster_id
