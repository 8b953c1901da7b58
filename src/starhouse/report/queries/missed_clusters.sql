select * from {{ ref('missed_clusters') }}
where is_detectable
order by n_members desc, name asc
limit {{ max_rows }}
