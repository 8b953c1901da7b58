{#- Return the trace of the covariance matrix of the columns of W (Milligan & Cooper 1985). -#}
{% macro index_trace_cov_w() -%}
aggregate(within_matrix, 0d, (total, entries) -> total + try_divide(
    {{ bind_value('mean', sum_array('entries') ~ ' / p', sum_array('transform(entries, w -> pow(w - mean, 2))')) }},
    p - 1
))
{%- endmacro %}
