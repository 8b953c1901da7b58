{#
    Return the quoted name of the first of `column_names` that exists in the dataset named by `setting` (catalogue or
    member_list), or none.
#}
{% macro find_catalogue_column(setting, column_names) %}
    {% for name in column_names if var(setting) and find_raw_column(name, var(setting)) %}
        {{ return(adapter.quote(find_raw_column(name, var(setting)).name)) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}

{#
    Return a SQL expression that reads the first existing column of `column_names` as a double, from the dataset named
    by `setting`. It is null if no such column exists.
#}
{% macro read_catalogue_number(setting, column_names) -%}
    try_cast({{ find_catalogue_column(setting, column_names) or 'null' }} as double)
{%- endmacro %}

{#
    Return a SQL expression for the cluster name in the dataset named by `setting`. A member list of a single cluster
    may have no name column, in which case the file's stem is used.
#}
{% macro read_catalogue_name(setting) -%}
    {%- set column = find_catalogue_column(setting, ['Cluster', 'Name', 'OCl', 'cluster_name', 'group', 'GRUPO']) -%}
    nullif(trim(cast({{ column or "regexp_extract(_file, '([^/.]*)[^/]*$', 1)" }} as string)), '')
{%- endmacro %}

{#
    Return the quoted name of the star id column in the dataset named by `setting`, or none if it lists no stars. In a
    dataset with positions, a column called `ID` or `Source` that was not loaded as `source_id` is ignored.
#}
{% macro find_member_id_column(setting) %}
    {% if execute and var(setting) and not adapter.get_raw_columns(var(setting)) %}
        {% do exceptions.raise_compiler_error(
            'There is no dataset ' ~ var(setting) ~ ' for the setting ' ~ setting
            ~ '; run `starhouse load FILE --dataset ' ~ var(setting) ~ '`.'
        ) %}
    {% endif %}
    {% set fallback_names = [] if find_catalogue_column(setting, ['ra']) else ['Source', 'id'] %}
    {{ return(find_catalogue_column(setting, ['source_id', 'tycho2_id'] + fallback_names)) }}
{% endmacro %}

{#
    Select one row per cluster and searched star that the dataset named by `setting` lists as its member, with the
    cluster's `name`, the listed `probability` (1 if absent) and the star's columns.
#}
{% macro select_listed_members(setting) -%}
    {%- set id_column = find_member_id_column(setting) -%}
    {%- if execute and not id_column -%}
        {%- do exceptions.raise_compiler_error(
            'The ' ~ setting ~ ' ' ~ var(setting) ~ ' lists no stars; it requires a column source_id'
            ~ (', or the positions of clusters.' if setting == 'catalogue' else '.')
        ) -%}
    {%- endif -%}
    {%- set probability = read_catalogue_number(setting, ['probability', 'PMemb', 'Prob', 'Proba', 'Pmem']) -%}
    select /*+ broadcast(listed_members) */
        listed_members.name,
        listed_members.probability,
        stars.*
    from (
        select
            {{ read_catalogue_name(setting) }} as name,
            {{ normalise_id(id_column or 'null') }} as id,
            coalesce(max({{ probability }}), 1) as probability
        from {{ source('catalogues', setting) }}
        group by all
    ) as listed_members
    inner join (
        select *, explode(array(string(source_id), {{ normalise_id('tycho2_id') }})) as lookup_id
        from {{ ref('int_search__stars') }}
    ) as stars on listed_members.id = stars.lookup_id
    where listed_members.name is not null
{%- endmacro %}
