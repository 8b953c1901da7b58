select * from {{ ref('filter_funnel') }}
order by branch, cut_order
limit {{ max_rows }}
