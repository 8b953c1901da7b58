{{ config(enabled='classify' in var('steps'), tags=['starhouse']) }}

with expected as (

    select count_if(split = 'test') as n_rows from {{ ref('int_classify__rows') }}

)

select matrix.algorithm
from {{ ref('confusion_matrix') }} as matrix
cross join expected
group by matrix.algorithm, expected.n_rows
having sum(matrix.n_rows) != expected.n_rows
