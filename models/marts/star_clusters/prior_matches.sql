select
    priors.prior_name,
    priors.cluster_id,
    clusters.name,
    priors.* except (prior_name, cluster_id)
from {{ ref('int_populations__priors') }} as priors
left join {{ ref('int_search__named_clusters') }} as clusters on priors.cluster_id = clusters.cluster_id
