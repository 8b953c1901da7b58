{# A Python model's rows go through a temporary view into the statement that would store a SQL model's. #}
{% macro starhouse__create_table_as(temporary, relation, compiled_code, language='sql') -%}
    {%- if language == 'python' -%}
        {%- set view = relation.identifier ~ '__dbt_rows' -%}
{{ compiled_code }}
ROWS_VIEW, STORE_ROWS = {{ [view, spark__create_table_as(false, relation, 'select * from ' ~ view) | string] }}
    {%- else -%}
        {{ spark__create_table_as(temporary, relation, compiled_code) }}
    {%- endif -%}
{%- endmacro %}
