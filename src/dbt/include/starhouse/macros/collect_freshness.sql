{# PySpark returns a timestamp in the machine's time zone and dbt reads it as UTC, so both are converted in SQL. #}
{% macro starhouse__collect_freshness_custom_sql(source, loaded_at_query) %}
    {% call statement('collect_freshness', fetch_result=true, auto_begin=false) -%}
        select
            convert_timezone('UTC', cast((
                {{ loaded_at_query }}
            ) as timestamp_ntz)) as max_loaded_at,
            convert_timezone('UTC', localtimestamp()) as snapshotted_at
    {%- endcall %}
    {{ return(load_result('collect_freshness')) }}
{% endmacro %}

{% macro starhouse__collect_freshness(source, loaded_at_field, filter) %}
    {% set query = 'select max(' ~ loaded_at_field ~ ') from ' ~ source ~ ' where ' ~ (filter or 'true') %}
    {{ return(starhouse__collect_freshness_custom_sql(source, query)) }}
{% endmacro %}
