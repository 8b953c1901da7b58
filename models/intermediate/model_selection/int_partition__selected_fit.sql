with selected_fit as (

    select
        fit_id,
        k,
        verdict != 'no_structure' as has_groups
    from {{ ref('int_partition__best_k') }}
    where is_chosen and scope_id = 1

),

scaling_parameters as (

    {% if uses_auto_scaling() %}
        select treatment from {{ ref('int_partition__treatments') }}
    {% else %}
        select
            cast(null as string) as treatment,
            collect_list(struct(feature_index, centre, scale, weight)) as scales
        from {{ ref('int_partition__feature_scales') }}
        where scope_id = 1
    {% endif %}

)

select
    selected_fit.k,
    selected_fit.has_groups,
    models.model,
    scaling_parameters.*,
    {% if var('pca') and not uses_auto_scaling() %}
        (
            select collect_list(struct(components.component, components.feature_index, components.loading))
            from {{ ref('int_partition__principal_components') }} as components
            where components.scope_id = 1
        ) as loadings
    {% else %}
        array() as loadings
    {% endif %}
from selected_fit
inner join {{ ref('int_partition__models') }} as models on selected_fit.fit_id = models.fit_id
cross join scaling_parameters
