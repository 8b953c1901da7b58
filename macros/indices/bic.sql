{#- Return Schwarz's (1978) Bayesian information criterion, -2 log L + m log n, for m parameters. -#}
{% macro index_bic() -%}
{{ compute_information_criterion("ln(@)") }}
{%- endmacro %}

{#-
Return the SQL expression for -2 log L plus a cost for each free parameter.

A Gaussian mixture uses its own likelihood L over all rows. A hard partition is modelled as spherical Gaussians with the
common variance W / (n p), weighted by their fractions of the rows (Pelleg & Moore 2000), which gives
    -2 log L = n p (log(2 pi W / (n p)) + 1) - 2 sum over groups g of n_g log(n_g / n).

Parameters:
    cost_per_parameter: A SQL expression in which @ is a placeholder for the number of rows.
-#}
{% macro compute_information_criterion(cost_per_parameter) -%}
if(
    algorithm = 'gmm',
    2 * objective + n_parameters * {{ cost_per_parameter | replace('@', 'n_rows') }},
    n * p * (ln(try_divide(2 * pi() * within_ss, n * p)) + 1)
    - 2 * {{ sum_array('transform(groups, g -> g.n_points * ln(g.n_points / n))') }}
    + n_groups * (p + 1) * {{ cost_per_parameter | replace('@', 'n') }}
)
{%- endmacro %}
