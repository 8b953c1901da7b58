{#-
Draw a sample, stratified by group, of each fit's rows for which `is_judged` is true.

A fit with at most `n_rows` rows is taken in full. Otherwise the sample is allocated in proportion to group size, and
small groups are oversampled. Each sampled row has its group's size and sample size, whose ratio is its weight.

Parameters:
    assignments: A relation with the result of `explode_assignments`.
    moments: A relation with the result of `compute_group_moments`.
    n_rows: The target sample size per fit.

Returns:
    A query with fit_id and `sample`, an array of struct(point_id, cluster_id, n_points, n_sampled, x).
-#}
{% macro draw_stratified_sample(assignments, moments, n_rows=var('pair_rows')) -%}
{#- This many rows give stable mean distances for a group. A smaller group is taken in full. -#}
{%- set target_group_rows = 30 -%}
{#- The pair count is quadratic in the sample size, so with many groups the target is lowered, down to this minimum. -#}
{%- set min_group_rows = 6 -%}
with sampling_rates as (

    select
        fit_id,
        cluster_id,
        n_points,
        greatest(
            {{ n_rows }} / sum(n_points) over (partition by fit_id),
            greatest(
                {{ min_group_rows }},
                least({{ target_group_rows }}, {{ n_rows }} / count(*) over (partition by fit_id))
            ) / n_points
        ) as rate
    from {{ moments }}
    where is_judged

),

sampled_rows as (

    select /*+ broadcast(sampling_rates), repartition(fit_id) */
        fit_id,
        cluster_id,
        point_id,
        n_points,
        {{ build_feature_array('f@') }} as x
    from {{ assignments }}
    inner join sampling_rates using (fit_id, cluster_id)
    where is_judged and draw < rate

)

select
    fit_id,
    collect_list(struct(point_id, cluster_id, n_points, n_sampled, x)) as sample
from (select *, count(*) over (partition by fit_id, cluster_id) as n_sampled from sampled_rows)
group by fit_id
{%- endmacro %}

{#-
Generate every ordered pair of distinct sampled rows of each fit.

A pair's weight is the number of pairs in the full data that it represents. With group sizes n and sample sizes m, that
is n_a n_b / (m_a m_b) between the groups a and b, and n (n - 1) / (m (m - 1)) within a group.

Parameters:
    samples: A relation with the result of `draw_stratified_sample`.

Returns:
    A query with one row per pair, including the rows' positions i and j, is_within, weight and distance.
-#}
{% macro generate_sample_pairs(samples) -%}
select
    fit_id,
    i,
    j,
    a.point_id,
    a.cluster_id,
    b.cluster_id as other_cluster_id,
    a.cluster_id = b.cluster_id as is_within,
    a.n_points / a.n_sampled as row_weight,
    row_weight * try_divide(b.n_points - int(is_within), b.n_sampled - int(is_within)) as weight,
    {{ compute_vector_distance('a.x', 'b.x') }} as distance
from {{ samples }}
lateral view posexplode(sample) as i, a
lateral view posexplode(sample) as j, b
where i != j
{%- endmacro %}
