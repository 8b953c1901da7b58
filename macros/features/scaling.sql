{#-
Compute the parameters of the transform (x - centre) / scale * weight for each scope and feature.

A constant feature has weight 0, so its scaled value is exactly 0. Spark computes the standard deviation by Welford's
recurrence, so a large offset loses no precision.

Parameters:
    rows: A relation of the rows that pass every cut, with scope_id, draw and x0, x1 ...
    scopes: A relation with scope_id, scaling and the array `features`.

Returns:
    A query with scope_id, n_points, feature_index, feature, centre, scale, weight and the `reason` for a weight of 0.
-#}
{% macro compute_feature_scales(rows, scopes) %}
    {% set has_robust_scaling = 'robust' in var('scaling') %}
    {# Exact quartiles hold all values in memory, so they are computed on a sample of about this many rows. #}
    {% set quartile_sample_size = 200000 %}
    {% set weights = var('feature_weights') or [1] * get_feature_columns('x') | length %}

    select
        scope_id,
        n_points,
        feature_index,
        features[feature_index] as feature,
        if(scaling = 'robust', stats.quartiles[1], stats.mean) as centre,
        case
            when stats.is_constant or scaling = 'none' then 1
            -- If over half of the rows are equal, the interquartile range is 0 and the standard deviation is used.
            when scaling = 'robust' and stats.quartiles[2] > stats.quartiles[0]
                then stats.quartiles[2] - stats.quartiles[0]
            else stats.deviation
        end as scale,
        if(stats.is_constant or stats.is_redundant, 0d, stats.weight) as weight,
        case
            when stats.is_constant then 'constant'
            when stats.is_redundant then 'repeats an earlier feature'
            when stats.weight = 0 then 'its weight is 0'
        end as reason
    from (
        select
            scope_id,
            count(*) as n_points,
            array(
                {% for x in get_feature_columns('x') %}
                    named_struct(
                        'mean', avg({{ x }}),
                        'deviation', stddev_pop({{ x }}),
                        'is_constant', min({{ x }}) = max({{ x }}),
                        'is_redundant', {{ is_redundant(x, get_feature_columns('x')[:loop.index0], weights) }},
                        'weight', {{ weights[loop.index0] }}d,
                        'quartiles',
                        {% if has_robust_scaling %}
                            percentile({{ x }}, array(0.25, 0.5, 0.75))
                                filter (where draw * n_rows < {{ quartile_sample_size }})
                        {% else %}
                            array(avg({{ x }}), avg({{ x }}), avg({{ x }}))
                        {% endif %}
                    ){{ ',' if not loop.last }}
                {% endfor %}
            ) as feature_statistics
        from {{ rows }}
        {% if has_robust_scaling %}
            inner join (select scope_id, count(*) as n_rows from {{ rows }} group by scope_id) using (scope_id)
        {% endif %}
        group by scope_id
    )
    inner join {{ scopes }} using (scope_id)
    lateral view posexplode(feature_statistics) as feature_index, stats
{% endmacro %}

{#-
Return the aggregate predicate that a column's absolute correlation with an earlier column reaches `max_correlation`.

The covariance is compared with the product of the standard deviations, which avoids a division by zero.

Parameters:
    column: The column to test.
    earlier_columns: The columns that precede it.
    weights: The features' weights, in order. An earlier column of weight 0 is ignored.
-#}
{% macro is_redundant(column, earlier_columns, weights) -%}
    {%- for other_column in earlier_columns if var('max_correlation') and weights[earlier_columns.index(other_column)] -%}
        abs(covar_pop({{ column }}, {{ other_column }}))
        > ({{ var('max_correlation') }}d - 1e-12) * stddev_pop({{ column }}) * stddev_pop({{ other_column }})
        and min({{ other_column }}) < max({{ other_column }}) or
    {% endfor -%}
    false
{%- endmacro %}

{#-
Apply each scope's scaling to its rows.

Parameters:
    rows: A relation with scope_id, point_id, the pass-through columns, draw and x0, x1 ...
    scales: A relation with the result of `compute_feature_scales`.

Returns:
    A query with the same columns as `rows`, but with the scaled features f0, f1 ... in place of x0, x1 ...
-#}
{% macro scale_points(rows, scales) %}
    select /*+ broadcast(scales) */
        scope_id,
        point_id,
        {{ list_passthrough_columns() }},
        draw,
        {% for x in get_feature_columns('x') %}
            ({{ x }} - centre_{{ x }}) * factor_{{ x }} + 0d as f{{ loop.index0 }}{{ ',' if not loop.last }}
        {% endfor %}
    from {{ rows }}
    inner join (
        select
            {% for x in get_feature_columns('x') %}
                max(if(feature_index = {{ loop.index0 }}, centre, null)) as centre_{{ x }},
                max(if(feature_index = {{ loop.index0 }}, weight / scale, null)) as factor_{{ x }},
            {% endfor %}
            scope_id
        from {{ scales }}
        group by scope_id
    ) as scales using (scope_id)
{% endmacro %}

{#- Return a query with one row per first-level scope: scope_id, feature_set, scaling and features. -#}
{% macro select_first_level_scopes() %}
    select * from values
    {% for scope in get_first_level_scopes() %}
        (
            {{ scope.scope_id }}, '{{ scope.feature_set }}', '{{ scope.scaling }}',
            array({% for name in scope.features %}{{ adapter.sql_string(name) }}{{ ', ' if not loop.last }}{% endfor %})
        ){{ ',' if not loop.last }}
    {% endfor %}
    as scope_settings (scope_id, feature_set, scaling, features)
{% endmacro %}

{#-
Count each scope's rows and its features that vary.

Parameters:
    scales: The relation of fitted preprocessors under `auto` scaling, or else the result of `compute_feature_scales`.

Returns:
    A query with scope_id, n_points and n_features.
-#}
{% macro compute_scope_sizes(scales) %}
    select
        scope_id,
        max(n_points) as n_points,
        {{ 'bigint(max(n_dimensions))' if uses_auto_scaling() else 'count_if(weight > 0)' }} as n_features
    from {{ scales }}
    group by scope_id
{% endmacro %}
