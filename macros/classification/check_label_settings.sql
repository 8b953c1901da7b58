{#
    Raise a compiler error if the settings provide no labels, if `label_g_limit` is set without G magnitudes, or if
    `label_column` is also in `features`.
#}
{% macro check_label_settings() %}
    {% if not (var('label_column') or var('evidence') or 'search' in var('steps')) %}
        {% do exceptions.raise_compiler_error(
            'Classification has no labels to learn; set label_column or evidence, or add search to steps.'
        ) %}
    {% elif var('label_g_limit') is not none and not (var('has_stars') and has_raw_column('phot_g_mean_mag')) %}
        {% do exceptions.raise_compiler_error(
            'label_g_limit=' ~ var('label_g_limit')
            ~ ' requires a Gaia catalogue with G magnitudes; remove the setting.'
        ) %}
    {% endif %}
    {% set label_column = var('label_column') and find_raw_column(var('label_column')) %}
    {% for name in var('features') or [] if label_column and find_raw_column(name) == label_column %}
        {% do exceptions.raise_compiler_error(
            'The label column "' ~ name ~ '" is also a feature, which leaks the target; remove it from features.'
        ) %}
    {% endfor %}
{% endmacro %}
