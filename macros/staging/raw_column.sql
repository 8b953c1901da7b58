{#
    Return the column of `dataset` (by default the study's) whose original or stored name is `name`, ignoring case. The
    result is a dictionary with `name`, `original` and `type`, or none.
#}
{% macro find_raw_column(name, dataset=none) %}
    {{ return(adapter.find_raw_column(name | string, dataset)) }}
{% endmacro %}

{#
    Return the quoted name in `stg_rows` of the raw column `name`. Raises a compiler error if the column does not exist,
    or if `numeric` is true and its type is not numeric.
#}
{% macro raw_column(name, numeric=false) %}
    {% set columns = adapter.get_raw_columns() %}
    {% if not columns %}{{ return('null') }}{% endif %}
    {% set column = find_raw_column(name) %}
    {% if column is none %}
        {% set column_names = columns | rejectattr('name', 'in', get_metadata_columns())
            | map(attribute='original') | list %}
        {% do exceptions.raise_compiler_error(
            'The dataset ' ~ var('dataset') ~ ' has no column "' ~ name ~ '"; it has '
            ~ column_names[:40] | join(', ') ~ (' and more.' if column_names[40:] else '.')
        ) %}
    {% elif numeric and column.type in get_non_numeric_types() %}
        {% do exceptions.raise_compiler_error(
            'The column "' ~ name ~ '" holds values that are not numbers; exclude it, or correct them in the file.'
        ) %}
    {% endif %}
    {{ return(adapter.quote(get_staged_name(column.name))) }}
{% endmacro %}

{#
    Return the name in `stg_rows` of the raw column `name`. That model adds point_id and label, so raw columns with
    those names get a prefix.
#}
{% macro get_staged_name(name) %}
    {{ return('_own_' ~ name if name | lower in ('point_id', 'label') else name) }}
{% endmacro %}

{# Return the names of the metadata columns that ingestion adds to a raw table. #}
{% macro get_metadata_columns() %}
    {{ return(['_file', '_row', '_release']) }}
{% endmacro %}

{# Return whether the study's dataset has a column whose stored name is exactly `name`. #}
{% macro has_raw_column(name) %}
    {{ return(name in adapter.get_raw_columns() | map(attribute='name') | list) }}
{% endmacro %}

{# Return the Spark types that are not read as numbers. #}
{% macro get_non_numeric_types() %}
    {{ return(['string', 'binary', 'date', 'timestamp', 'timestamp_ntz']) }}
{% endmacro %}

{#
    Return the columns of the input files, each with its `alias` in `clustered_rows`. The alias has a prefix if the name
    collides with one of the three columns that this mart adds.
#}
{% macro get_input_columns() %}
    {% set columns = [] %}
    {% for column in adapter.get_raw_columns() | rejectattr('name', 'in', get_metadata_columns()) %}
        {% set is_reserved = column.name | lower in ('point_id', 'cluster_id', 'probability') %}
        {% do columns.append(dict(column, alias='_own_' ~ column.name if is_reserved else column.name)) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}
