{#-
Compute the validity indices of each fit, and rank the candidate fits by each index.

The result has the indices in the setting `indices`, those of the default vote, `trace_w` for the elbow plot and, if
labels are known, the external indices. A change of `vote` therefore recomputes no index.

Parameters:
    fits: A relation with one row per fit.
    moments: A relation with the result of `compute_group_moments`.
    separations: A relation with the default vote's measures of each fit, from starhouse_udfs.steps.separation_scores.
    labels: A relation with one row per point. Only the indices that require more than the moments read it.
    external: A relation with each fit's external indices. If it is none, those indices are omitted.
    reference: A relation with the gap statistic's reference variances. If it is none, `gap` is omitted.

Returns:
    A query with one row per fit and index. `rank` is among the candidates of the fit's algorithm, and `scope_rank`
    among those of its scope.
-#}
{% macro compute_validity_indices(fits, moments, separations, labels, external=none, reference=none) -%}
{%- set unavailable = (['external'] if external is none else []) + (['reference'] if reference is none else []) -%}
{%- set requested_names = get_configured_indices() + (['contacts'] if has_non_convex_algorithm() else []) -%}
{%- set indices = {} -%}
{%- for name, index in get_index_registry().items() -%}
    {%- if (name in requested_names + ['trace_w'] or index.get('requires') in ['separation', 'external'])
        and index.get('requires') not in unavailable -%}
        {%- do indices.update({name: index}) -%}
    {%- endif -%}
{%- endfor -%}
{%- set requirements = indices.values() | map(attribute='requires', default=none) | list -%}
{%- set statistics_queries = {
    'separation': 'select * from ' ~ separations,
    'matrices': compute_scatter_matrices(labels, moments, 'fit_scatter'),
    'silhouettes': 'select fit_id, sum(weight * silhouette) / sum(weight) as mean_silhouette from ('
        ~ compute_row_silhouettes('fit_samples') ~ ') group by fit_id',
    'distances': compute_pair_distance_sums('fit_samples'),
    'orderings': compute_pair_order_sums('fit_samples'),
    'densities': compute_fit_densities('fit_samples', moments),
    'external': 'select * except (scope_id, algorithm, k) from ' ~ external,
    'reference': 'select fit_id, avg(ln(variance)) as reference_log_variance, '
        ~ 'stddev_pop(ln(variance)) * sqrt(1 + 1 / count(*)) as reference_error from ' ~ reference ~ ' group by fit_id',
} -%}
with fit_scatter as (

    {{ compute_fit_scatter(moments) }}

),

{% if requirements | select('in', ['silhouettes', 'distances', 'orderings', 'densities']) | list -%}
fit_samples as (

    {{ draw_stratified_sample('(' ~ explode_assignments(labels) ~ ')', moments) }}

),

{% endif -%}
{% for name, query in statistics_queries.items() if name in requirements -%}
{{ name }}_statistics as (

    {{ query }}

),

{% endfor -%}
-- Every window below is partitioned by scope_id, so one shuffle is sufficient for all of them.
fit_statistics as (

    select /*+ repartition(scope_id) */ *
    from (select scope_id, fit_id, algorithm, k, is_candidate, objective, n_parameters from {{ fits }})
    left join fit_scatter using (fit_id)
    {%- for name in statistics_queries if name in requirements %}
    left join {{ name }}_statistics using (fit_id)
    {%- endfor %}

),

index_values as (

    select
        scope_id,
        fit_id,
        algorithm,
        k,
        is_candidate,
        {%- for name, index in indices.items() %}
        {% if 'merit' in index %}double({{ index.merit }}) as {{ name }}_merit,{% endif -%}
        double({{ index.sql }}) as {{ name }}{{ ',' if not loop.last }}
        {%- endfor %}
    from fit_statistics
    window
        sweep as (partition by scope_id, algorithm order by k),
        whole_sweep as (partition by scope_id, algorithm order by k rows between unbounded preceding and unbounded following)

),

index_merits as (

    select
        *,
        array(
            {%- for name, index in indices.items() %}
            named_struct(
                'index_name', '{{ name }}',
                'value', {{ name }},
                'merit', {{ name ~ '_merit' if 'merit' in index else compute_index_merit(name, index.rule) }}
            ){{ ',' if not loop.last }}
            {%- endfor %}
        ) as index_entries
    from index_values
    window sweep as (partition by scope_id, algorithm order by k)

),

index_rows as (

    select
        scope_id,
        fit_id,
        algorithm,
        k,
        is_candidate,
        index_name,
        value,
        if(is_candidate, {{ round_to_significant_digits('merit') }}, null) as merit
    from index_merits
    lateral view inline(index_entries) as index_name, value, merit

)

select
    * except (merit),
    {{ rank_descending('merit', 'scope_id, algorithm, index_name') }} as rank,
    {{ rank_descending('merit', 'scope_id, index_name') }} as scope_rank
from index_rows
{%- endmacro %}

{#-
Round the SQL expression `value` to nine significant digits, so that equal partitions tie regardless of the order of
floating-point summation.
-#}
{% macro round_to_significant_digits(value) -%}
try_cast(format_string('%.8e', {{ value }}) as double)
{%- endmacro %}

{#-
Return the SQL expression for a row's rank in descending order. Ties share the best rank, and a null has no rank.

Parameters:
    value: The SQL expression to rank by.
    keys: The comma-separated partition columns.
-#}
{% macro rank_descending(value, keys) -%}
if({{ value }} is null, null, rank() over (partition by {{ keys }} order by {{ value }} desc))
{%- endmacro %}
