{#-
Compute the matrix of sums of products of the residuals.

One factor is exploded into rows, which keeps the size of the query plan linear in the number of features.

Parameters:
    residuals: A relation with the columns r0, r1 ...
    keys: The comma-separated grouping columns.

Returns:
    A query with `keys` and `products`, a p by p array of arrays.
-#}
{% macro compute_cross_products(residuals, keys) -%}
select
    {{ keys }},
    transform(sort_array(collect_list(struct(feature, sums))), entry -> entry.sums) as products
from (
    select {{ keys }}, feature, {{ build_feature_array('sum(factor * r@)') }} as sums
    from {{ residuals }}
    lateral view posexplode({{ build_feature_array('r@') }}) as feature, factor
    group by {{ keys }}, feature
)
group by {{ keys }}
{%- endmacro %}

{#-
Subtract from each row the mean of its group.

Parameters:
    assignments: A relation with fit_id, cluster_id and f0, f1 ...
    groups: A relation with fit_id, cluster_id and the array `means`.

Returns:
    A query with fit_id, cluster_id and the residuals r0, r1 ...
-#}
{% macro compute_group_residuals(assignments, groups) -%}
select /*+ broadcast(groups) */
    fit_id,
    cluster_id
    {%- for j in range(get_feature_count()) %},
    f{{ j }} - groups.means[{{ j }}] as r{{ j }}
    {%- endfor %}
from {{ assignments }}
inner join {{ groups }} as groups using (fit_id, cluster_id)
{%- endmacro %}
