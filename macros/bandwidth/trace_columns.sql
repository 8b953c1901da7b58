{#
    Return whether the bandwidth step simulates its trace. With no input file the dataset is the sample of stars, which
    is no trace. A user's sample.csv has the same dataset name, but lacks the column true_cluster.
#}
{% macro is_trace_simulated() %}
    {{ return(var('dataset') == 'sample' and (not adapter.get_raw_columns() or has_raw_column('true_cluster'))) }}
{% endmacro %}

{#
    Return a SQL expression that reads the raw column `column_name` as a double. Timestamps, dates and ISO timestamp
    strings become seconds since 1970. An unparsable string raises an error.
#}
{% macro parse_trace_time(column_name) -%}
    {%- set column = raw_column(column_name) -%}
    {%- set column_type = (find_raw_column(column_name) or {}).get('type', '') -%}
    {%- if column_type in ('string', 'date') or column_type.startswith('timestamp') -%}
        case when {{ column }} is not null then coalesce(
            try_cast(string({{ column }}) as double),
            double(try_cast({{ column }} as timestamp)),
            raise_error(concat(
                'The time "', {{ column }}, '" is not a number or an ISO timestamp; correct it in the file.'
            ))
        ) end
    {%- else -%}
        double({{ column }})
    {%- endif -%}
{%- endmacro %}
