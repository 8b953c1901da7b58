{#-
Compute the absolute eigenvalues of a symmetric matrix by the one-sided Jacobi method.

Each pair of columns is rotated until all columns are orthogonal, at which point their norms are the absolute
eigenvalues. Convergence is quadratic, so ten sweeps over the pairs are sufficient.

Parameters:
    matrix: The SQL expression for an array of the matrix's columns.

Returns:
    The SQL expression for an array in descending order.
-#}
{% macro compute_eigenvalues(matrix) -%}
{%- set a, b = '_matrix[_pair.a]', '_matrix[_pair.b]' -%}
{%- set rotation_angle -%}
atan2(
    2 * {{ sum_array('zip_with(' ~ a ~ ', ' ~ b ~ ', (_x, _y) -> _x * _y)') }},
    {{ sum_array('zip_with(' ~ a ~ ', ' ~ b ~ ', (_x, _y) -> _x * _x - _y * _y)') }}
) / 2
{%- endset -%}
{%- set rotated_matrix -%}
transform(_matrix, (_column, _j) -> case _j
    when _pair.a then zip_with({{ a }}, {{ b }}, (_x, _y) -> cos(_angle) * _x + sin(_angle) * _y)
    when _pair.b then zip_with({{ a }}, {{ b }}, (_x, _y) -> cos(_angle) * _y - sin(_angle) * _x)
    else _column
end)
{%- endset -%}
aggregate(
    flatten(array_repeat(
        filter(
            flatten(transform({{ matrix }}, (_u, _a) -> transform(_u, (_v, _b) -> named_struct('a', _a, 'b', _b)))),
            _pair -> _pair.a < _pair.b
        ),
        10
    )),
    {{ matrix }},
    (_matrix, _pair) -> {{ bind_value('_angle', rotation_angle, rotated_matrix) }},
    _matrix -> sort_array(transform(_matrix, _column -> {{ compute_vector_norm('_column') }}), false)
)
{%- endmacro %}
