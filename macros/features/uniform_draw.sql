{#-
Return the SQL expression for a pseudo-random number in [0, 1): the top 53 bits of the hash of the setting `seed` and
the SQL expression `key`.
-#}
{% macro compute_uniform_draw(key) -%}
    shiftrightunsigned(xxhash64({{ var('seed') }}, {{ key }}), 11) / pow(2, 53)
{%- endmacro %}

{#-
Add the pseudo-random column `draw` to a relation.

If the dataset has ids, the draw is a hash of point_id. Otherwise point_id is a row number, which depends on the order
of the files, so the draw is a hash of the row's values and of its index among the duplicates of those values.

Parameters:
    rows: A relation with point_id.
    values: The comma-separated SQL expressions that identify a row's content.
    partition_column: The column within whose values duplicates are numbered.

Returns:
    A query with the columns of `rows` and `draw`.
-#}
{% macro add_draws(rows, values, partition_column) -%}
    {%- if has_explicit_ids() -%}
        select *, {{ compute_uniform_draw('point_id') }} as draw from {{ rows }}
    {%- else -%}
        select * except (_duplicate_number), {{ compute_uniform_draw(values ~ ', _duplicate_number') }} as draw
        from ({{ number_duplicates(rows, partition_column ~ ', ' ~ values, 'point_id') }})
    {%- endif -%}
{%- endmacro %}
