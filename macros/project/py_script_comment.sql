{#
    Override dbt's macro whose output is appended to every Python model, to define `dbt.settings` and, for a quality
    gate, `dbt.suites`.

    Python models have no var(). They receive the settings listed in their `meta.settings`, or in that of the model
    named by `meta.settings_of`. With `meta.reads_columns`, the settings also include the names of the feature columns
    x0, x1, ... and their preprocessing. The values are part of the compiled code, and so of the model's fingerprint.
#}
{% macro py_script_comment() %}
{%- set meta = model.config.meta or {} -%}
{%- set settings_meta = graph.nodes['model.starhouse.' ~ meta.settings_of].config.meta
    if 'settings_of' in meta else meta -%}
{%- set settings = {} -%}
{%- for name in settings_meta.get('settings', []) %}{% do settings.update({name: var(name)}) %}{% endfor -%}
{#- A `k` within the range `k_min` to `k_max` adds no fit, so setting it must not invalidate the sweep. -#}
{%- if settings.get('k') and settings.k_step == 1 and settings.k_min <= settings.k <= settings.k_max -%}
    {%- do settings.update({'k': none}) -%}
{%- endif -%}
{%- if settings_meta.get('reads_columns') -%}
    {%- do settings.update({'columns': get_first_level_scopes()[0].features, 'treatments': get_treatment_overrides()}) -%}
{%- endif -%}
dbtObj.settings = {{ settings }}
{% if meta.get('is_gate') %}dbtObj.suites = {{ adapter.read_suites() }}{% endif %}
{% endmacro %}
