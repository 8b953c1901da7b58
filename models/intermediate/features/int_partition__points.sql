{%- set feature_columns = [] if uses_auto_scaling() else get_feature_columns() %}
{%- set is_projected = var('pca') and not uses_auto_scaling() %}

with scaled_rows as (

    select * from {{ ref('int_partition__preprocessed_rows' if uses_auto_scaling() else 'int_partition__scaled_rows') }}

){{ ',' if is_projected }}

{% if is_projected %}
    projections as (

        select
            scope_id,
            array_sort(collect_list(struct(component, feature_index, loading))).loading as loadings
        from {{ ref('int_partition__principal_components') }}
        group by scope_id

    )

    -- A discarded component has no loadings, so its value is 0.
    select /*+ broadcast(projections) */
        scaled_rows.scope_id,
        scaled_rows.point_id,
        {{ list_passthrough_columns() }},
        scaled_rows.draw,
        {% for name in feature_columns %}
            {% if var('pca') >= 1 and loop.index > var('pca') %}
                0d
            {% else %}
                {% set row_offset = loop.index0 * feature_columns | length %}
                coalesce(
                    {% for f in feature_columns %}
                        scaled_rows.{{ f }} * get(projections.loadings, {{ row_offset + loop.index0 }}) +
                    {% endfor %}0, 0
                )
            {% endif %} as {{ name }}{{ ',' if not loop.last }}
        {% endfor %}
    from scaled_rows
    left join projections on scaled_rows.scope_id = projections.scope_id
{% else %}
    select * from scaled_rows
{% endif %}
