{#
    Return a dictionary of SQL expressions that compare the table aliases `candidate` (a cluster or a star) and `entry`
    (a catalogued cluster). `motion` and `parallax` are the differences over `motion_tolerance` and
    `parallax_tolerance`, so a match is below 1. A null value contributes 0.

    A tolerance is the maximum difference between two measurements of one cluster. The candidate may be only a part of
    the entry, so the entry's `motion_spread_mas_yr` or `parallax_spread_mas` is added in quadrature.
#}
{% macro compute_mismatches(candidate, entry) %}
    {#- Proper motions differ by up to this much between Gaia releases. #}
    {% set min_motion_tolerance_mas_yr = 0.35 %}
    {#- The motion tolerance also allows 2 km/s, which is 0.42 mas/yr per mas of parallax. #}
    {% set motion_per_parallax = 0.42 %}
    {#- Parallaxes differ by up to this much between Gaia releases. #}
    {% set min_parallax_tolerance_mas = 0.12 %}
    {#- The parallax tolerance also allows this fraction of the parallax. #}
    {% set parallax_fraction = 0.1 %}
    {#- The mean of a part of a cluster is within this many standard deviations of the whole's. #}
    {% set spread_factor = 1.5 %}
    {% set parallax = 'abs(coalesce(' ~ entry ~ '.parallax_mas, ' ~ candidate ~ '.parallax_mas))' %}
    {% set motion_tolerance %}
        hypot(
            {{ min_motion_tolerance_mas_yr }} + {{ motion_per_parallax }} * {{ parallax }},
            {{ spread_factor }} * {{ entry }}.motion_spread_mas_yr
        )
    {% endset %}
    {% set parallax_tolerance %}
        hypot(
            {{ min_parallax_tolerance_mas }} + {{ parallax_fraction }} * {{ parallax }},
            {{ spread_factor }} * {{ entry }}.parallax_spread_mas
        )
    {% endset %}
    {% set motion_mismatch %}
        coalesce(hypot(
            {{ candidate }}.pmra_mas_yr - {{ entry }}.pmra_mas_yr,
            {{ candidate }}.pmdec_mas_yr - {{ entry }}.pmdec_mas_yr
        ), 0) / {{ motion_tolerance }}
    {% endset %}
    {% set parallax_mismatch %}
        coalesce(abs({{ candidate }}.parallax_mas - {{ entry }}.parallax_mas), 0) / {{ parallax_tolerance }}
    {% endset %}
    {{ return({
        'motion': motion_mismatch,
        'parallax': parallax_mismatch,
        'motion_tolerance': motion_tolerance,
        'parallax_tolerance': parallax_tolerance,
    }) }}
{% endmacro %}

{#
    Parse the setting `search_target`. Returns {'name': ...}, {'ra_deg': ..., 'dec_deg': ...}, or an empty dictionary if
    it is not set.
#}
{% macro parse_search_target() %}
    {% set target = var('search_target') %}
    {% if not target %}{{ return({}) }}{% endif %}
    {% set tokens = target.replace(',', ' ').split() if target is string else target %}
    {% set numbers = tokens | map('float', none) | reject('none') | list %}
    {% if numbers | length == tokens | length == 2 and 0 <= numbers[0] <= 360 and -90 <= numbers[1] <= 90 %}
        {{ return({'ra_deg': numbers[0], 'dec_deg': numbers[1]}) }}
    {% elif target is not string %}
        {% do exceptions.raise_compiler_error(
            'The setting search_target (' ~ target ~ ') must be a position in degrees, such as [66.7, 16.1], '
            ~ 'or the name of a cluster.'
        ) %}
    {% endif %}
    {{ return({'name': target}) }}
{% endmacro %}

{#
    Return a SQL expression for the cluster name `name` in lower case and without spaces or underscores, which vary
    between catalogues.
#}
{% macro normalise_cluster_name(name) -%}
    lower(regexp_replace({{ name }}, '[ _]', ''))
{%- endmacro %}

{#
    Return a SQL expression for the array of a cluster's normalised names. `name` and `other_names` are SQL expressions,
    the second for a list that is separated by commas or semicolons. Either may be null.
#}
{% macro list_cluster_names(name, other_names) -%}
    split({{ normalise_cluster_name("concat_ws(',', " ~ name ~ ', ' ~ other_names ~ ')') }}, '[,;]')
{%- endmacro %}
