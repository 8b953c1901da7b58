with scope_settings as (

    {{ select_first_level_scopes() }}

),

scope_sizes as (

    {{ compute_scope_sizes(
        ref('int_partition__treatments' if uses_auto_scaling() else 'int_partition__feature_scales')
    ) }}

)

select
    scope_settings.scope_id,
    1 as level,
    scope_settings.feature_set,
    scope_settings.scaling,
    cast(null as int) as parent_cluster_id,
    scope_sizes.n_points,
    {% if var('pca') and not uses_auto_scaling() %}
        (
            select count(distinct components.component) from {{ ref('principal_components') }} as components
            where components.scope_id = scope_settings.scope_id
        ) as n_features
    {% else %}
        scope_sizes.n_features
    {% endif %}
from scope_settings
inner join scope_sizes on scope_settings.scope_id = scope_sizes.scope_id
{% if var('second_level') %}
    union all
    select
        scope_id,
        2 as level,
        '{{ get_first_level_scopes()[0].feature_set }}' as feature_set,
        '{{ get_first_level_scopes()[0].scaling }}' as scaling,
        scope_id - {{ get_second_level_offset() }} as parent_cluster_id,
        n_points,
        n_features
    from ({{ compute_scope_sizes(
        ref('int_subgroups__treatments' if uses_auto_scaling() else 'int_subgroups__feature_scales')
    ) }})
{% endif %}
