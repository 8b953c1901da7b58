select * from {{ ref('search_completeness') }}
