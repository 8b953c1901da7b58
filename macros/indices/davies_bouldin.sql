{#-
Return the index of Davies & Bouldin (1979): the mean over groups i of the maximum over j of (s_i + s_j) / d_ij, where s
is a group's RMS radius and d the distance between two centres.
-#}
{% macro index_davies_bouldin() -%}
aggregate(
    transform(groups, a -> array_max(transform(groups, b ->
        try_divide(a.radius + b.radius, {{ compute_vector_distance('a.offsets', 'b.offsets') }})
    ))),
    0d,
    (total, max_ratio) -> total + max_ratio
) / n_groups
{%- endmacro %}
