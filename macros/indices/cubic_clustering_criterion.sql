{#-
Return Sarle's (1983) cubic clustering criterion, which compares R^2 with its expectation when a uniform hyperbox is
divided into k hypercubes.

The edge lengths s of the hyperbox are the square roots of the eigenvalues of the covariance matrix. The hypercubes span
the d longest edges, so their edge length is c = (s_1 ... s_d / k)^(1/d). With u = s / c, d is the largest number below
k for which u_d >= 1.
-#}
{% macro index_cubic_clustering_criterion() -%}
{%- set edge_lengths = 'transform(' ~ compute_eigenvalues('total_matrix') ~ ', e -> sqrt(e))' -%}
{%- set box -%}
array_max(filter(
    transform(s, (edge, j) -> named_struct(
        'd', j + 1,
        'u', {{ bind_value(
            'c',
            'exp((' ~ sum_array('transform(slice(s, 1, j + 1), e -> ln(e))') ~ ' - ln(n_groups)) / (j + 1))',
            'transform(s, e -> e / c)'
        ) }}
    )),
    candidate -> candidate.d < n_groups and candidate.u[candidate.d - 1] >= 1
))
{%- endset -%}
{%- set unexplained_fraction -%}
{{ sum_array('transform(box.u, (u, j) -> if(j < box.d, 1, u * u) / (n + u))') }}
/ {{ sum_array('transform(box.u, u -> u * u)') }} * pow(n - n_groups, 2) / n * (1 + 4 / n)
{%- endset -%}
{%- set criterion -%}
ln(try_divide(null_fraction * (within_ss + between_ss), within_ss))
* sqrt(n * box.d / 2) / pow(1.001 - null_fraction, 1.2)
{%- endset -%}
{{ bind_value(
    'box', bind_value('s', edge_lengths, box), bind_value('null_fraction', unexplained_fraction, criterion)
) }}
{%- endmacro %}
