{%- set numeric_columns = get_numeric_feature_columns() | list %}

with candidate_rows as (

    select * from {{ ref('int_partition__features') }}

){{ ',' if var('outliers') == 'zscore' and numeric_columns }}

{% if var('outliers') == 'none' or (var('outliers') == 'zscore' and not numeric_columns) %}

    select * from candidate_rows

{% elif var('outliers') == 'zscore' %}

    column_statistics as (

        select
            scope_id,
            {% for x in numeric_columns %}
                min({{ x }}) < max({{ x }}) as {{ x }}_varies,
                avg({{ x }}) as {{ x }}_mean,
                stddev_pop({{ x }}) as {{ x }}_sd{{ ',' if not loop.last }}
            {% endfor %}
        from candidate_rows
        where removed_by is null
        group by scope_id

    )

    select /*+ broadcast(column_statistics) */
        candidate_rows.* except (removed_by),
        coalesce(
            candidate_rows.removed_by,
            case
                {% for x in numeric_columns %}
                    when column_statistics.{{ x }}_varies
                        and abs(candidate_rows.{{ x }} - column_statistics.{{ x }}_mean)
                        > {{ var('outlier_sigma') }} * column_statistics.{{ x }}_sd
                        then 'outlier'
                {% endfor %}
            end
        ) as removed_by
    from candidate_rows
    left join column_statistics on candidate_rows.scope_id = column_statistics.scope_id

{% else %}

    select
        candidate_rows.* except (removed_by),
        coalesce(candidate_rows.removed_by, if(outliers.point_id is not null, 'outlier', null)) as removed_by
    from candidate_rows
    left join {{ ref('int_partition__outliers') }} as outliers
        on candidate_rows.scope_id = outliers.scope_id and candidate_rows.point_id = outliers.point_id

{% endif %}
