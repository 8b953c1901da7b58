with verdicts as (

    select
        scope_id,
        replace(verdict, '_', ' ') as verdict
    from {{ ref('best_k') }}
    where is_chosen

)

select *  -- noqa: RF02
from {{ ref('subclusters') }} as subclusters
left join verdicts using (scope_id)
order by subclusters.cluster_id, subclusters.subcluster_id
limit {{ max_rows }}
