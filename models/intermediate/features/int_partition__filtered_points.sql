with filtered_rows as (

    select * from {{ ref('int_partition__features') }}
    where removed_by is null

){{ ',' if not uses_auto_scaling() }}

{% if uses_auto_scaling() %}
    select * from filtered_rows
{% else %}
    scope_settings as (

        {{ select_first_level_scopes() }}

    ),

    scales as (

        {{ compute_feature_scales('filtered_rows', 'scope_settings') }}

    )

    {{ scale_points('filtered_rows', 'scales') }}
{% endif %}
