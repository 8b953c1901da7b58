select profiles.* from {{ ref('cluster_profiles') }} as profiles
where
    profiles.rank <= {{ max_rank }}
    and profiles.cluster_id in (
        select clusters.cluster_id from {{ ref('clusters') }} as clusters
        order by clusters.cluster_id
        limit {{ max_groups }}
    )
