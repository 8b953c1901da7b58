{#-
Compute each fit's within-group (W), between-group (B) and total (T) scatter matrices over the features that vary.

The products are taken about the groups' means, so this requires a second pass over the labels.

Parameters:
    labels: A relation with one row per point, as `explode_assignments` reads it.
    moments: A relation with the result of `compute_group_moments`.
    scatter: A relation with the result of `compute_fit_scatter`.

Returns:
    A query with fit_id, W, T, their log determinants and W^-1 B. A value that requires a singular matrix to be
    inverted, or its log determinant, is null.
-#}
{% macro compute_scatter_matrices(labels, moments, scatter) -%}
with residuals as (

    {{ compute_group_residuals(
        '(select * from (' ~ explode_assignments(labels) ~ ') where is_judged)',
        '(select * from ' ~ moments ~ ' where is_judged)'
    ) }}

),

scatter_matrices as (

    select
        fit_id,
        filter(sequence(0, {{ get_feature_count() - 1 }}), j -> total_by_feature[j] > 0) as varying_features,
        transform(varying_features, i -> transform(varying_features, j -> products[i][j])) as within_matrix,
        transform(varying_features, i -> transform(varying_features, j ->
            {{ sum_array('transform(groups, g -> g.n_points * g.offsets[i] * g.offsets[j])') }}
        )) as between_matrix,
        zip_with(within_matrix, between_matrix, (u, v) -> zip_with(u, v, (w, b) -> w + b)) as total_matrix
    from ({{ compute_cross_products('residuals', 'fit_id') }})
    inner join {{ scatter }} using (fit_id)
    where p > 0

),

solutions as (

    select
        *,
        {{ solve_gauss_jordan('concat(within_matrix, between_matrix)') }} as solution
    from scatter_matrices

)

select
    fit_id,
    within_matrix,
    total_matrix,
    solution.log_det as within_log_det,
    {{ compute_log_determinant('total_matrix') }} as total_log_det,
    if(solution.log_det is not null, solution.columns, null) as within_inverse_between
from solutions
{%- endmacro %}
