{#
    Return a SQL expression for a cluster's distance in pc, from the table aliases `clusters` and `fits`. It is the
    joint estimate from parallax and photometry, or the parallax distance if no isochrone was fitted.
#}
{% macro compute_best_distance_pc(clusters, fits) -%}
    coalesce(pow(10, 1 + {{ fits }}.distance_modulus_mag / 5), {{ clusters }}.distance_pc)
{%- endmacro %}

{# Return a SQL expression for the error in pc of `compute_best_distance_pc`: half the width of its 68% interval. #}
{% macro compute_best_distance_error_pc(clusters, fits) -%}
    coalesce(
        (pow(10, 1 + {{ fits }}.distance_modulus_high_mag / 5) - pow(10, 1 + {{ fits }}.distance_modulus_low_mag / 5)) / 2,
        {{ clusters }}.distance_error_pc
    )
{%- endmacro %}
