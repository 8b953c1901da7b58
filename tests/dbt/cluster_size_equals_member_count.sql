{{ config(enabled='partition' in var('steps'), tags=['starhouse']) }}

-- clusters.n_members comes from the moments, and cluster_members from a separate pass over the rows.
with member_counts as (

    select
        cluster_id,
        count(*) as n_members
    from {{ ref('cluster_members') }}
    where is_member
    group by cluster_id

)

select
    member_counts.cluster_id,
    member_counts.n_members
from member_counts
full join {{ ref('clusters') }} as clusters on member_counts.cluster_id = clusters.cluster_id
where member_counts.n_members is distinct from clusters.n_members
