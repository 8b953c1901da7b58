{#-
Compute the sums of squares of each fit, over the rows for which `is_judged` is true.

For feature j, summing over the groups g,
    W_j = sum of n_g var_gj, and B_j = sum of n_g (mean_gj - mean_j)^2.
The total is W_j + B_j, so no term is obtained by a subtraction that could lose precision.

Parameters:
    moments: A relation with the result of `compute_group_moments`.

Returns:
    A query with one row per fit and these columns, which the index macros read:
        n_rows, n: The number of all rows, and of those for which `is_judged` is true.
        n_groups, p: The number of groups, and of features that vary.
        within_ss, between_ss: The sums of W_j and of B_j over the features.
        within_by_feature, between_by_feature, total_by_feature: The arrays of W_j, B_j and W_j + B_j.
        groups: An array of struct(cluster_id, n_points, offsets, variances, radius).
-#}
{% macro compute_fit_scatter(moments) -%}
with member_moments as (

    select * from (select *, sum(n_points) over (partition by fit_id) as n_rows from {{ moments }})
    where is_judged

),

centred_moments as (

    select *, sqrt({{ sum_array('variances') }}) as radius
    from ({{ centre_moments('member_moments', 'fit_id') }})

),

feature_sums as (

    select
        fit_id,
        first(n_rows) as n_rows,
        double(sum(n_points)) as n,
        count(*) as n_groups,
        {{ build_feature_array('sum(n_points * variances[@])') }} as within_by_feature,
        {{ build_feature_array('sum(n_points * offsets[@] * offsets[@])') }} as between_by_feature,
        sort_array(collect_list(struct(cluster_id, n_points, offsets, variances, radius))) as groups
    from centred_moments
    group by fit_id

)

select
    *,
    zip_with(within_by_feature, between_by_feature, (w, b) -> w + b) as total_by_feature,
    size(filter(total_by_feature, t -> t > 0)) as p,
    {{ sum_array('within_by_feature') }} as within_ss,
    {{ sum_array('between_by_feature') }} as between_ss
from feature_sums
{%- endmacro %}
