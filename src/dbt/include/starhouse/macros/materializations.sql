{# A Delta table of a study. It is built in the staging area, and only if its fingerprint has changed. #}
{% materialization study_table, adapter='starhouse', supported_languages=['sql', 'python'] %}
    {{ run_hooks(pre_hooks) }}
    {% set outcome = adapter.build_table(model.unique_id, should_full_refresh()) %}
    {% do store_raw_result('main', message=outcome, code=none, rows_affected=none) %}
    {{ run_hooks(post_hooks) }}
    {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}

{# A view that lives as long as the process. The adapter defines it when a query first reads it. #}
{% materialization transient, adapter='starhouse', supported_languages=['sql', 'python'] %}
    {% do store_raw_result('main', message='on demand', code=none, rows_affected=none) %}
    {{ return({'relations': []}) }}
{% endmaterialization %}

{# dbt's own, except that a build does not repeat a test of starhouse's that has passed on the very same tables. #}
{% materialization test, adapter='starhouse' %}
    {% set outcome = adapter.get_cached_test_status(model.unique_id) if not should_store_failures() %}
    {% if not outcome %}
        {{ return(materialization_test_default()) }}
    {% endif %}
    {% do store_raw_result('main', message='unchanged', code=none, rows_affected=none, agate_table=outcome) %}
    {{ return({'relations': []}) }}
{% endmaterialization %}
