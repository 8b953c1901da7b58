-- depends_on: {{ ref('int_quality__partition_gate') }}
with filtered_rows as (

    select * from {{ ref('int_partition__rows') }}
    where removed_by is null

),

scope_settings as (

    {{ select_first_level_scopes() }}

)

{{ compute_feature_scales('filtered_rows', 'scope_settings') }}
