{{ config(enabled='partition' in var('steps'), tags=['starhouse']) }}

-- The row count after the funnel's last cut must equal an independent count of the points.
with row_counts as (

    select min(rows_out) as n_rows from {{ ref('filter_funnel') }}
    where branch = 'partition'
    union all
    select count(*) as n_rows from {{ ref('int_partition__points') }}
    where scope_id = 1

)

select min(n_rows) as n_rows from row_counts
having min(n_rows) != max(n_rows)
