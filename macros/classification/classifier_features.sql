{#
    Return the classifier's input columns as a list of SQL expressions over `stg_rows as staged` joined with `stars`.

    They are the partition's input columns or, by default on a Gaia catalogue, the astrometry. The position is then a
    unit vector, which has no discontinuity at RA = 0.
#}
{% macro list_classifier_features() %}
    {% if uses_feature_sets() %}
        {% set sky_axes = compute_sky_axes('stars.ra_deg', 'stars.dec_deg') %}
        {% set unit_vector = sky_axes.values() | map(attribute='radial') | list %}
        {{ return(unit_vector + ['stars.parallax_mas', 'stars.pmra_mas_yr', 'stars.pmdec_mas_yr']) }}
    {% endif %}
    {% set features, overrides = [], get_treatment_overrides() %}
    {% for name in get_first_level_scopes()[0].features %}
        {% do features.append(select_nullable_feature(name, overrides)) %}
    {% endfor %}
    {{ return(features) }}
{% endmacro %}
