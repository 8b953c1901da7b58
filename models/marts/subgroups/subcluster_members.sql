with members as (

    {{ select_cluster_members(ref('int_subgroups__selected_assignments'), ref('int_subgroups__best_k')) }}

)

select
    scope_id,
    point_id,
    scope_id - {{ get_second_level_offset() }} as cluster_id,
    cluster_id as subcluster_id,
    * except (scope_id, point_id, cluster_id)
from members
