{#-
Return the distance of W below the chord between the ends of the sweep, with both axes scaled to [0, 1] (Satopaa et al.
2011). The query must have the columns k and within_ss, and the window `whole_sweep`.
-#}
{% macro index_elbow() -%}
{%- set max_ss, min_ss = '(max(within_ss) over whole_sweep)', '(min(within_ss) over whole_sweep)' -%}
try_divide({{ max_ss }} - within_ss, {{ max_ss }} - {{ min_ss }})
- try_divide(k - (min(k) over whole_sweep), (max(k) over whole_sweep) - (min(k) over whole_sweep))
{%- endmacro %}
