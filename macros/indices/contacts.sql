{#-
Return the number of edges between groups in the 10-nearest-neighbour graph (see
starhouse_udfs/model_selection/neighbour_graph.py).
-#}
{% macro index_contacts() -%}
n_contacts
{%- endmacro %}
