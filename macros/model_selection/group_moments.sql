{#-
Compute the count, means and variances of every group of every fit in one pass.

var_pop uses Welford's recurrence, so a compact group far from the origin retains the precision that sum(x * x) - sum(x)
* sum(x) / n would lose by cancellation.

The recurrence costs one update per row, fit and feature. In a large table, a batch of up to four fits therefore shares
each update. The rows are first aggregated into cells, where a cell is one combination of groups from the fits of the
batch, and each group's moments are then pooled from its cells.

Parameters:
    labels: A relation with one row per point, as `explode_assignments` reads it.
    n_rows: The approximate number of points, which determines the batch size.

Returns:
    A query with scope_id, fit_id, cluster_id, is_judged, n_points and the arrays `means` and `variances`.
-#}
{% macro compute_group_moments(labels, n_rows=0) -%}
{#- Below this many rows, pooling the cells costs more than batching saves. #}
{%- set min_batched_rows = 200000 %}
{#- There must be far fewer cells than rows, and m fits of k groups can produce k^m cells. #}
{%- set batch_sizes = [1] %}
{%- for m in (2, 3, 4) if n_rows >= [min_batched_rows, 2 * var('k_max') ** m] | max %}{% do batch_sizes.append(m) %}{% endfor %}
{#- sum() / count(*) shares one counter, whereas avg() would keep one for each feature. #}
{%- set aggregates = 'count(*) as n_points, '
    ~ build_feature_array('sum(f@) / count(*)') ~ ' as means, '
    ~ build_feature_array('var_pop(f@)') ~ ' as variances' %}
{%- if batch_sizes[-1] == 1 -%}
select scope_id, fit_id, cluster_id, is_judged, {{ aggregates }}
from ({{ explode_assignments(labels) }})
group by scope_id, fit_id, cluster_id, is_judged
{%- else -%}
with cell_moments as (

    select
        scope_id,
        {%- for i in range(batch_sizes[-1]) %}
        get(fit_ids, batch_start + {{ i }}) as fit_{{ i }},
        get(cluster_ids, batch_start + {{ i }}) as cluster_{{ i }},
        {{ is_judged('get(cluster_ids, batch_start + %d)' % i, 'get(probabilities, batch_start + %d)' % i) }}
            as is_judged_{{ i }},
        {%- endfor %}
        {{ aggregates }}
    from {{ labels }}
    lateral view explode(sequence(0, size(fit_ids) - 1, {{ batch_sizes[-1] }})) as batch_start
    group by all

),

cell_moments_by_fit as (

    select scope_id, fit_id, cluster_id, is_judged, n_points, means, variances
    from cell_moments
    lateral view stack(
        {{ batch_sizes[-1] }}
        {% for i in range(batch_sizes[-1]) %}, fit_{{ i }}, cluster_{{ i }}, is_judged_{{ i }}{% endfor %}
    ) as fit_id, cluster_id, is_judged
    where fit_id is not null

)

{{ pool_moments('cell_moments_by_fit', 'scope_id, fit_id, cluster_id, is_judged') }}
{%- endif %}
{%- endmacro %}
