{#
    Make the study depend on the model in the setting `input_model`, and ingest that model's rows. Call this before
    reading the dataset's columns. It renders no SQL.
#}
{% macro ingest_input_model() -%}
    {%- if var('input_model') %}{% do adapter.ingest_input_model(ref(var('input_model'))) %}{% endif -%}
{%- endmacro %}
