select * from {{ ref('clusters') }}
order by cluster_id
limit {{ max_rows }}
