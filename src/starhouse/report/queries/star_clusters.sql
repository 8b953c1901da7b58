with members as (

    select /*+ coalesce(1) */ cluster_id from {{ ref('star_cluster_members') }}

),

member_counts as (

    select
        cluster_id,
        count(*) as n_listed
    from members
    group by cluster_id

),

isochrones as (

    select
        cluster_id,
        isochrone_g_mag,
        isochrone_bp_rp_mag
    from {{ ref('int_populations__fits') }}

)

select *  -- noqa: RF02
from {{ ref('star_clusters') }}
left join member_counts using (cluster_id)
left join isochrones using (cluster_id)
{% if after_cluster_id is not none %}
where cluster_id > {{ after_cluster_id }}
{% endif %}
order by cluster_id
{% if max_rows is not none %}
limit {{ max_rows }}
{% endif %}
