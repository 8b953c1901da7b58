{#-
Return the point-biserial index (Milligan 1981): the Pearson correlation, over pairs of rows, between the distance and
the indicator that the rows are in different groups.
-#}
{% macro index_point_biserial() -%}
{%- set pair_count = '(within_pairs + between_pairs)' -%}
try_divide(
    (between_distance / between_pairs - within_distance / within_pairs) * sqrt(within_pairs * between_pairs),
    sqrt({{ pair_count }} * squared_distance - pow(within_distance + between_distance, 2))
)
{%- endmacro %}
