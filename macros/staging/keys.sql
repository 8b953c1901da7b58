{#
    Return the name of the column that becomes point_id, or none. Outside a Gaia catalogue, `source_id` may be a foreign
    key, such as a lead's source, so it is the default only if it identifies every row. `assign` sets the var
    `starhouse_ignores_source_id` if it did not in the study.
#}
{% macro get_id_column() %}
    {% if var('id_column') %}{{ return(var('id_column')) }}{% endif %}
    {% set is_key = var('has_stars') or (
        has_raw_column('source_id') and not var('starhouse_ignores_source_id', false)
        and adapter.is_key_column('source_id')
    ) %}
    {{ return('source_id' if is_key else none) }}
{% endmacro %}

{#
    Return whether the dataset has an id column. Otherwise point_id is the row number, which depends on the order of the
    files.
#}
{% macro has_explicit_ids() %}
    {{ return(get_id_column() is not none) }}
{% endmacro %}

{#
    Return a SQL expression that reads the raw column `column_name` as a point_id: a type whose values all fit a bigint
    as bigint, and any other type as string. Neither cast merges two values.
#}
{% macro read_id_column(column_name) -%}
    {%- set type = (find_raw_column(column_name) or {}).get('type', '') -%}
    {%- set is_integer = type in ('bigint', 'int', 'smallint', 'tinyint')
        or (type.endswith(',0)') and type.removeprefix('decimal(').removesuffix(',0)') | int <= 18) -%}
    cast({{ raw_column(column_name) }} as {{ 'bigint' if is_integer else 'string' }})
{%- endmacro %}

{#
    Return a SQL expression that reads the raw column `column_name` as a string label, or null if `column_name` is
    empty. Integer columns with nulls are often saved as floats, so 1.0 becomes the label 1.
#}
{% macro read_label_column(column_name) -%}
    {%- if not column_name -%}
        cast(null as string)
    {%- elif (find_raw_column(column_name) or {}).get('type') in ('double', 'float') -%}
        regexp_replace(cast({{ raw_column(column_name) }} as string), '[.]0$', '')
    {%- else -%}
        nullif(trim(cast({{ raw_column(column_name) }} as string)), '')
    {%- endif -%}
{%- endmacro %}

{#
    Return a SQL expression for `id` as a string, without the affixes that vary between files: "Gaia DR3 ", "TYC " and
    pandas's b'...'.
#}
{% macro normalise_id(id) -%}
    regexp_replace(trim(cast({{ id }} as string)), '^(?:b\'|TYC ?|Gaia E?DR[123] )(.*?) *\'?$', '$1')
{%- endmacro %}
