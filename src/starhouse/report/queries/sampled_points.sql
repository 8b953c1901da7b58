{#- Rows are ranked by their uniform draw divided by their group's sampling rate, which oversamples small groups. -#}
with group_sizes as (

    select
        cluster_id,
        n_members
    from {{ ref('clusters') }}

),

scope_sizes as (

    select
        scope_id,
        n_points
    from {{ ref('scopes') }}

),

candidates as (

    select /*+ broadcast(group_sizes) */
        points.*,
        members.cluster_id,
        points.draw / greatest(
            {{ max_rows }} / scope_sizes.n_points, {{ min_rows_per_group }} / nullif(group_sizes.n_members, 0)
        ) as sample_key
    from {{ ref('int_partition__points') }} as points
    inner join {{ ref('cluster_members') }} as members
        on points.scope_id = members.scope_id and points.point_id = members.point_id
    left join group_sizes on members.cluster_id = group_sizes.cluster_id
    inner join scope_sizes on points.scope_id = scope_sizes.scope_id
    where points.scope_id = 1

)

select * except (scope_id, point_id, label, draw) from candidates
order by sample_key
limit {{ max_rows }}
