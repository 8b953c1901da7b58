select * from {{ ref('member_scores') }}
order by n_listed desc, listed_name asc
limit {{ max_rows }}
