{#
    Return the minimum number of training rows per class, chosen so that every fold's model is fitted on at least two. A
    class requires one more row for the test split.
#}
{% macro get_min_training_rows() %}{{ return(4) }}{% endmacro %}
