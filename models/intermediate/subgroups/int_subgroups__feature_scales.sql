with first_scope as (

    select * except (scope_id) from ({{ select_first_level_scopes() }})
    where scope_id = 1

),

scope_settings as (

    select distinct
        group_rows.scope_id,
        first_scope.*
    from {{ ref('int_subgroups__rows') }} as group_rows
    cross join first_scope

)

{{ compute_feature_scales(ref('int_subgroups__rows'), 'scope_settings') }}
