with draws as (

    select
        cluster_id,
        posexplode(posterior_draws) as (draw_index, draw)
    from {{ ref('int_populations__fits') }}

)

select /*+ broadcast(clusters) */
    draws.cluster_id,
    clusters.name,
    draws.draw_index,
    draws.draw.*
from draws
inner join {{ ref('int_search__named_clusters') }} as clusters on draws.cluster_id = clusters.cluster_id
