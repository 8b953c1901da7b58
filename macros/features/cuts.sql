{#-
Return the cuts on `stars` that apply to a scope.

Parameters:
    scope: An entry of `get_first_level_scopes`.

Returns:
    A dictionary, in order of application, from each cut's name to the Boolean column that a star must satisfy.
-#}
{% macro get_star_cuts(scope) %}
    {% set cuts = {} %}
    {% if uses_feature_sets() %}
        {% do cuts.update({'no parallax or motion': 'has_astrometry'}) %}
        {% if scope.feature_set == 'cartesian' %}
            {% do cuts.update({'parallax not positive': 'has_positive_parallax'}) %}
        {% endif %}
        {% if var('max_parallax_error') %}
            {% do cuts.update({'imprecise parallax': 'has_precise_parallax'}) %}
        {% endif %}
    {% endif %}
    {{ return(cuts) }}
{% endmacro %}

{#- Return the names of all cuts on `scope`, an entry of `get_first_level_scopes`, in order of application. -#}
{% macro get_partition_cut_names(scope) %}
    {{ return(get_star_cuts(scope) | list + ['missing feature'] + ['outlier'] * (var('outliers') != 'none')) }}
{% endmacro %}
