{#-
Compute each sampled row's silhouette coefficient (Rousseeuw 1987).

The coefficient is (b - a) / max(a, b), where a is the row's mean Euclidean distance to the other rows of its group, and
b is its minimum mean distance to another group. It is 0 for the only row of a group. A fit with one group yields no
rows.

Parameters:
    samples: A relation with the result of `draw_stratified_sample`.

Returns:
    A query with fit_id, point_id, cluster_id, nearest_cluster_id, silhouette and weight.
-#}
{% macro compute_row_silhouettes(samples) -%}
with mean_distances as (

    select fit_id, point_id, cluster_id, row_weight, other_cluster_id, is_within, avg(distance) as distance
    from ({{ generate_sample_pairs(samples) }})
    group by all

),

silhouette_terms as (

    select
        fit_id,
        point_id,
        cluster_id,
        row_weight as weight,
        min(distance) filter (where is_within) as a,
        min(struct(distance, other_cluster_id)) filter (where not is_within) as b
    from mean_distances
    group by all

)

select
    fit_id,
    point_id,
    cluster_id,
    b.other_cluster_id as nearest_cluster_id,
    coalesce(try_divide(b.distance - a, greatest(a, b.distance)), 0) as silhouette,
    weight
from silhouette_terms
where b is not null
{%- endmacro %}
