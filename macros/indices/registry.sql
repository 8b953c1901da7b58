{#-
Return the definitions of all validity indices.

Returns:
    A dictionary from each index's name to these entries:
        sql: The index as an expression over a relation with one row per fit. The macro index_NAME returns it.
        rule: How the best k is selected (see `compute_index_merit`).
        merit: Instead of `rule`, an expression that is largest at the best k.
        requires: The statistics that it reads besides those of `compute_fit_scatter` (see `compute_validity_indices`).
-#}
{% macro get_index_registry() %}
    {{ return({
        'ball_hall': {'sql': index_ball_hall(), 'rule': 'drop'},
        'calinski_harabasz': {'sql': index_calinski_harabasz(), 'rule': 'largest'},
        'hartigan': {'sql': index_hartigan(), 'rule': 'drop'},
        'ratkowsky_lance': {'sql': index_ratkowsky_lance(), 'rule': 'largest'},
        'davies_bouldin': {'sql': index_davies_bouldin(), 'rule': 'smallest'},
        'krzanowski_lai': {'sql': index_krzanowski_lai(), 'rule': 'largest'},
        'trace_w': {'sql': index_trace_w(), 'rule': 'convex_bend'},
        'elbow': {'sql': index_elbow(), 'rule': 'largest'},
        'sd': {'sql': index_sd(), 'rule': 'smallest'},
        'bic': {'sql': index_bic(), 'rule': 'smallest'},
        'aic': {'sql': index_aic(), 'rule': 'smallest'},
        'cubic_clustering_criterion': {'sql': index_cubic_clustering_criterion(), 'rule': 'largest', 'requires': 'matrices'},
        'scott': {'sql': index_scott(), 'rule': 'rise', 'requires': 'matrices'},
        'marriot': {'sql': index_marriot(), 'rule': 'convex_bend', 'requires': 'matrices'},
        'trace_cov_w': {'sql': index_trace_cov_w(), 'rule': 'drop', 'requires': 'matrices'},
        'friedman': {'sql': index_friedman(), 'rule': 'rise', 'requires': 'matrices'},
        'rubin': {'sql': index_rubin(), 'rule': 'concave_bend', 'requires': 'matrices'},
        'silhouette': {'sql': index_silhouette(), 'rule': 'largest', 'requires': 'silhouettes'},
        'dunn': {'sql': index_dunn(), 'rule': 'largest', 'requires': 'distances'},
        'point_biserial': {'sql': index_point_biserial(), 'rule': 'largest', 'requires': 'distances'},
        'mcclain_rao': {'sql': index_mcclain_rao(), 'rule': 'smallest', 'requires': 'distances'},
        'c_index': {'sql': index_c_index(), 'rule': 'smallest', 'requires': 'orderings'},
        'gamma': {'sql': index_gamma(), 'rule': 'largest', 'requires': 'orderings'},
        's_dbw': {'sql': index_s_dbw(), 'rule': 'smallest', 'requires': 'densities'},
        'gap': {'sql': index_gap(), 'merit': compute_gap_merit(), 'requires': 'reference'},
        'gaussian_gain': {'sql': index_gaussian_gain(), 'rule': 'largest', 'requires': 'separation'},
        'valley_ratio': {'sql': index_valley_ratio(), 'rule': 'smallest', 'requires': 'separation'},
        'doubtful_valleys': {'sql': index_doubtful_valleys(), 'rule': 'smallest', 'requires': 'separation'},
        'contacts': {'sql': index_contacts(), 'rule': 'smallest', 'requires': 'contacts'},
        'separation': {'sql': index_separation(), 'rule': 'largest', 'requires': 'separation'},
        'rand': {'sql': 'rand', 'rule': 'largest', 'requires': 'external'},
        'adjusted_rand': {'sql': 'adjusted_rand', 'rule': 'largest', 'requires': 'external'},
        'mutual_information': {'sql': 'mutual_information_bits', 'rule': 'largest', 'requires': 'external'},
        'normalised_mutual_information': {'sql': 'normalised_mutual_information', 'rule': 'largest', 'requires': 'external'},
        'classification_error': {'sql': 'classification_error', 'rule': 'smallest', 'requires': 'external'},
    }) }}
{% endmacro %}

{#-
Return the names in the setting `indices`, with `all` expanded. These are the voters of the thesis's votes. Compilation
fails on an unknown name.
-#}
{% macro get_configured_indices() %}
    {% set valid_names = get_index_registry() | list %}
    {% for name in var('indices') if name not in valid_names + ['all'] %}
        {{ exceptions.raise_compiler_error(
            "The setting indices has no '" ~ name ~ "'; choose from all, " ~ valid_names | join(', ') ~ '.'
        ) }}
    {% endfor %}
    {{ return(valid_names if 'all' in var('indices') else var('indices')) }}
{% endmacro %}

{#-
Return the SQL expression by which an index ranks the fits, where larger is better.

As in the thesis, the first k of the range has no drop or rise. The difference would be taken from a fit that is not a
candidate, and would nearly always be the largest.

Parameters:
    value: The column that holds the index.
    rule: 'largest', 'smallest', 'drop', 'rise', 'convex_bend' or 'concave_bend'. The last four use the window `sweep`.
-#}
{% macro compute_index_merit(value, rule) -%}
{%- set previous_value, next_value = '(lag(' ~ value ~ ') over sweep)', '(lead(' ~ value ~ ') over sweep)' -%}
{{ {
    'largest': value,
    'smallest': '-' ~ value,
    'drop': 'if(lag(is_candidate) over sweep, ' ~ previous_value ~ ' - ' ~ value ~ ', null)',
    'rise': 'if(lag(is_candidate) over sweep, ' ~ value ~ ' - ' ~ previous_value ~ ', null)',
    'convex_bend': previous_value ~ ' + ' ~ next_value ~ ' - 2 * ' ~ value,
    'concave_bend': '2 * ' ~ value ~ ' - ' ~ previous_value ~ ' - ' ~ next_value,
}[rule] }}
{%- endmacro %}
