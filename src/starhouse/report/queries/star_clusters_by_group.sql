{#- cluster_id is the group's id. It is null for members that the partition's cuts removed. -#}
select
    stars.name,
    points.cluster_id,
    count(*) as n_members,
    count(*) / sum(count(*)) over (partition by stars.cluster_id) as share
from {{ ref('star_cluster_members') }} as stars
left join {{ ref('cluster_members') }} as points on stars.source_id = points.point_id
where stars.probability >= {{ member_probability }} and not stars.is_tail
group by stars.cluster_id, stars.name, points.cluster_id
order by stars.cluster_id asc, n_members desc
limit {{ max_rows }}
