{#-
Solve a symmetric positive definite system by Gauss-Jordan elimination, which needs no pivoting for such a matrix.

Step i uses the first remaining column to eliminate row i from the other columns, and then drops that column. The
columns that remain at the end are the solutions, and the determinant is the product of the pivots. Rounding leaves a
singular matrix with a pivot near 1e-16 of its diagonal entry, so a pivot of at most 1e-13 of that entry counts as zero.

Parameters:
    columns: The SQL expression for an array of the matrix's columns, followed by any right-hand sides.

Returns:
    The SQL expression for struct(log_det, columns), in which log_det is null if the matrix is singular.
-#}
{% macro solve_gauss_jordan(columns) -%}
transform(array({{ columns }}), _input -> aggregate(
    sequence(0, size(_input[0]) - 1),
    named_struct('log_det', 0d, 'columns', _input),
    (_state, _i) -> named_struct(
        'log_det', _state.log_det
        + if(_state.columns[0][_i] > 1e-13 * _input[_i][_i], ln(_state.columns[0][_i]), null),
        'columns', {{ bind_value(
            '_multipliers',
            'transform(_state.columns[0], (_entry, _j) -> try_divide(_entry - int(_j = _i), _state.columns[0][_i]))',
            'transform(slice(_state.columns, 2, size(_state.columns)), _column -> '
            ~ bind_value(
                '_factor', '_column[_i]',
                'zip_with(_column, _multipliers, (_entry, _multiplier) -> _entry - _factor * _multiplier)'
            )
            ~ ')'
        ) }}
    )
))[0]
{%- endmacro %}

{#- Return the SQL expression for the log determinant of the symmetric `matrix`, which is null if it is singular. -#}
{% macro compute_log_determinant(matrix) -%}
{{ solve_gauss_jordan(matrix) }}.log_det
{%- endmacro %}
