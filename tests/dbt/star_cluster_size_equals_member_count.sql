{{ config(enabled='search' in var('steps'), tags=['starhouse']) }}

-- Each cluster's n_members must equal its number of members in star_cluster_members.
with signed_counts as (

    select
        cluster_id,
        -n_members as n_members
    from {{ ref('star_clusters') }}
    union all
    select
        cluster_id,
        int({{ is_member() }}) as n_members
    from {{ ref('star_cluster_members') }}

)

select cluster_id
from signed_counts
group by cluster_id
having sum(n_members) != 0
