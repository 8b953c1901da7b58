{#-
A larger group is profiled on a sample of this many rows, whose mean has a standard error of 1% of the standard
deviation.
#}
{%- set max_group_rows = 10000 %}
{#-
A rarer level uses about the standard deviation of a level with this fraction of the rows. Otherwise a value that occurs
in one row, such as a name, would give its group a large difference.
#}
{%- set min_level_fraction = 0.05 %}
{%- set roles = get_column_roles() %}
{%- if var('has_stars') %}{% do roles.setdefault('designation', 'id') %}{% endif %}
{%- set treatment_overrides = get_treatment_overrides() if uses_auto_scaling() else {} %}
{%- set columns = get_input_columns() %}
{#- A feature has the name that the user wrote, which may differ from the file's spelling. #}
{%- set feature_names = {} %}
{%- for name in get_first_level_scopes()[0].features if find_raw_column(name) %}
    {%- do feature_names.update({find_raw_column(name).name: name}) %}
{%- endfor %}
{%- set indices_by_type, longitude_columns = {'double': [], 'string': []}, {} %}
{%- for column in columns %}
    {%- set feature_name = feature_names.get(column.name) %}
    {%- set is_string = column.type in get_non_numeric_types() or roles.get(column.name) == 'label'
        or treatment_overrides.get(feature_name) == 'category' %}
    {%- do indices_by_type['string' if is_string else 'double'].append(loop.index0) %}
    {%- if uses_auto_scaling() and feature_name and not is_string and may_be_longitude(feature_name, treatment_overrides) %}
        {%- do longitude_columns.update({loop.index0: column}) %}
    {%- endif %}
{%- endfor %}

-- The dataset's columns become two arrays here, so that their names cannot collide with those below.
with sampled_rows as (

    select /*+ broadcast(cluster_sizes) */
        member_rows.cluster_id,
        {% for type, indices in indices_by_type.items() %}
            cast(array(
                {% for index in indices %}
                    {% set is_id = roles.get(columns[index].name) == 'id' %}
                    {% set value = 'null' if is_id else 'member_rows.' ~ adapter.quote(columns[index].alias) %}
                    cast({{ value }} as {{ type }}){{ ', ' if not loop.last }}
                {% endfor %}
            ) as array<{{ type }}>) as {{ type }}_values,
        {% endfor %}
        greatest(1, cluster_sizes.n_members / {{ max_group_rows }}) as weight
    from {{ ref('clustered_rows') }} as member_rows
    inner join {{ ref('clusters') }} as cluster_sizes on member_rows.cluster_id = cluster_sizes.cluster_id
    where {{ compute_uniform_draw('member_rows.point_id') }} * cluster_sizes.n_members < {{ max_group_rows }}

),

-- One row per sampled row and column, with the value as a number or as a string. Both are null for the id column.
column_values as (

    {% for type, indices in indices_by_type.items() %}
        select
            cluster_id,
            weight,
            get(cast(array({{ indices | join(', ') }}) as array<int>), array_index) as column_index,
            {% if type == 'double' %}
                if({{ is_finite('cell') }}, cell, null) as numeric_value,
                cast(null as string) as string_value
            {% else %}
                if(cell rlike '^[0-9]{4}-[0-9]{2}-[0-9]{2}', double(try_cast(cell as timestamp)) / 86400, null)
                    as numeric_value,
                nullif(trim(cell), '') as string_value
            {% endif %}
        from sampled_rows
            lateral view posexplode({{ type }}_values) as array_index, cell
        {{ 'union all' if not loop.last }}
    {% endfor %}

),

{% if longitude_columns %}
    -- A longitude is averaged in the range in which it was fitted, and its means are shifted back to that of the input.
    longitude_ranges as ( -- noqa: ST03

        {% for index, column in longitude_columns.items() %}
            select
                {{ index }} as column_index,
                features.wrap_start,
                input_range.origin
            from {{ ref('scope_features') }} as features
            cross join (
                select {{ aggregate_longitude_origin(adapter.quote(column.alias)) }} as origin
                from {{ ref('clustered_rows') }}
            ) as input_range
            where
                features.scope_id = 1 and features.wrap_start is not null
                and features.column_name = {{ adapter.sql_string(feature_names[column.name]) }}
            {{ 'union all' if not loop.last }}
        {% endfor %}

    ),

    wrapped_values as (

        select /*+ broadcast(longitude_ranges) */
            column_values.* except (numeric_value),
            coalesce(
                {{ wrap_longitude('column_values.numeric_value', 'longitude_ranges.wrap_start') }},
                column_values.numeric_value
            ) as numeric_value
        from column_values
        left join longitude_ranges on column_values.column_index = longitude_ranges.column_index

    ),
{% endif %}

level_statistics as (

    select
        column_index,
        cluster_id,
        if(numeric_value is null, string_value, null) as level,
        bool_or(string_value is not null) as is_text,
        sum(if(numeric_value is null and string_value is null, 0, weight)) as n,
        avg(numeric_value) as mean,
        var_pop(numeric_value) as variance
    from {{ 'wrapped_values' if longitude_columns else 'column_values' }}
    group by all

),

column_totals as (

    select
        *,
        case
            when bool_or(level is not null) over column_window then 'category'
            when bool_or(is_text) over column_window then 'date'
            else 'number'
        end as kind,
        sum(n) over (partition by column_index, cluster_id) as n_group,
        sum(n) over (partition by column_index, level) as n_level,
        sum(n) over column_window as n_all,
        try_divide(sum(n * mean) over column_window, sum(n) over column_window) as overall_mean
    from (select /*+ repartition(column_index) */ * from level_statistics) as shuffled
    window column_window as (partition by column_index)

),

-- A level of a categorical column is compared as a 0/1 indicator column.
group_comparisons as (

    select
        *,
        if(kind = 'category', try_divide(n, n_group), mean) as inside_mean,
        if(kind = 'category', try_divide(n_level, n_all), overall_mean) as overall_value,
        if(
            kind = 'category',
            try_divide(n_level - n, n_all - n_group),
            overall_value + try_divide((overall_value - inside_mean) * n_group, n_all - n_group)
        ) as outside_mean,
        if(
            kind = 'category',
            greatest(overall_value, {{ min_level_fraction }}) * (1 - overall_value),
            try_divide(sum(n * (variance + pow(mean - overall_mean, 2))) over (partition by column_index), n_all)
        ) as overall_variance
    from column_totals

),

-- For a categorical column, rank first the level whose fraction in the group most exceeds its fraction in the other
-- groups.
ranked_levels as (

    select
        *,
        row_number() over (
            partition by column_index, cluster_id
            order by level is null asc, inside_mean - outside_mean desc, inside_mean desc, level asc
        ) as level_rank,
        try_divide(inside_mean - outside_mean, sqrt(overall_variance)) as difference
    from group_comparisons

),

column_names as (

    select * from
        values
        {% for column in columns %}
            (
                {{ loop.index0 }},
                {{ adapter.sql_string(column.original) }},
                {{ adapter.sql_string(feature_names.get(column.name, '')) }}
            ){{ ',' if not loop.last }}
        {% endfor %}
        as column_list (column_index, column_name, feature_name)

),

used_features as (

    select distinct column_name from {{ ref('scope_features') }}
    where scope_id = 1 and weight > 0

)

select /*+ broadcast(column_names, used_features) */
    ranked_levels.cluster_id,
    column_names.column_name,
    used_features.column_name is not null as is_feature,
    ranked_levels.kind,
    ranked_levels.level,
    bigint(round(ranked_levels.n_group)) as n_known,
    {% for name, value in {'mean': 'ranked_levels.inside_mean', 'rest_mean': 'ranked_levels.outside_mean'}.items() %}
        {% if longitude_columns %}
            coalesce({{ wrap_longitude(value, 'longitude_ranges.origin') }}, {{ value }}) as {{ name }},
        {% else %}
            {{ value }} as {{ name }},
        {% endif %}
    {% endfor %}
    ranked_levels.difference,
    {{ rank_descending('abs(ranked_levels.difference)', 'ranked_levels.cluster_id') }} as rank
from ranked_levels
inner join column_names on ranked_levels.column_index = column_names.column_index
left join used_features on column_names.feature_name = used_features.column_name
{% if longitude_columns %}
    left join longitude_ranges on ranked_levels.column_index = longitude_ranges.column_index
{% endif %}
where ranked_levels.level_rank = 1
