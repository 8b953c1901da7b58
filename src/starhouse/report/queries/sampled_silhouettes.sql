select
    cluster_id,
    silhouette,
    weight
from {{ ref('silhouettes') }}
order by xxhash64(point_id)
limit {{ max_rows }}
