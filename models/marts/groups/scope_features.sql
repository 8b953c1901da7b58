{% if uses_auto_scaling() %}
    select
        treatments.scope_id,
        treatments.n_points,
        feature_list.feature_index,
        concat_ws(' = ', fitted_feature.name, fitted_feature.level) as feature,
        fitted_feature.centre,
        fitted_feature.scale,
        fitted_feature.weight,
        fitted_feature.name as column_name,
        fitted_feature.is_text,
        fitted_feature.treatment,
        fitted_feature.level,
        fitted_feature.offset as log_offset,
        fitted_feature.wrap_start,
        fitted_feature.reason,
        fitted_feature.axis
    from {{ ref('int_partition__treatments') }} as treatments
        lateral view posexplode(treatments.features) feature_list as feature_index, fitted_feature
{% else %}
    select
        * except (reason),
        feature as column_name,
        false as is_text,
        'number' as treatment,
        cast(null as string) as level,
        cast(null as double) as log_offset,
        cast(null as double) as wrap_start,
        reason,
        {{ 'cast(null as int)' if var('pca') else 'feature_index' }} as axis
    from {{ ref('int_partition__feature_scales') }}
{% endif %}
