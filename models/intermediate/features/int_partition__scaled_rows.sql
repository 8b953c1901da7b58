with filtered_rows as (

    select * from {{ ref('int_partition__rows') }}
    where removed_by is null

)

{{ scale_points('filtered_rows', ref('int_partition__feature_scales')) }}
