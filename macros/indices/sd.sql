{#- Return the SD index of Halkidi et al. (2000), alpha Scat + Dis, where alpha is Dis at the largest candidate k. -#}
{% macro index_sd() -%}
max_by({{ compute_total_separation() }}, if(is_candidate, k, null)) over whole_sweep
* {{ compute_average_scattering() }}
+ {{ compute_total_separation() }}
{%- endmacro %}

{#- Return Scat: the mean norm of the groups' variance vectors, divided by the norm of the total variance vector. -#}
{% macro compute_average_scattering() -%}
try_divide(
    {{ sum_array('transform(groups, g -> ' ~ compute_vector_norm('g.variances') ~ ')') }} / n_groups,
    {{ compute_vector_norm('total_by_feature') }} / n
)
{%- endmacro %}

{#-
Return Dis: D_max / D_min times the sum over centres of 1 / (the centre's total distance to the other centres), where D
is the distance between two centres.
-#}
{% macro compute_total_separation() -%}
{{ bind_value(
    'distances',
    'transform(groups, (a, i) -> transform(filter(groups, (b, j) -> i != j), b -> '
    ~ compute_vector_distance('a.offsets', 'b.offsets') ~ '))',
    'try_divide(array_max(flatten(distances)), array_min(flatten(distances))) * '
    ~ sum_array('transform(distances, d -> try_divide(1, ' ~ sum_array('d') ~ '))')
) }}
{%- endmacro %}
