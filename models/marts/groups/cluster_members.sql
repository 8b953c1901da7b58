select * from {{ ref('int_partition__assignments') }}
