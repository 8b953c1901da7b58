{#- Vector operations on SQL arrays of doubles. The arguments and results are SQL expressions. -#}

{#- Return an expression that evaluates `value` once and binds it to `name` within `body`. SQL has no `let`. -#}
{% macro bind_value(name, value, body) -%}
transform(array({{ value }}), {{ name }} -> {{ body }})[0]
{%- endmacro %}

{#- Return the sum of the elements of the array `values`. -#}
{% macro sum_array(values) -%}
aggregate({{ values }}, 0d, (_sum, _term) -> _sum + _term)
{%- endmacro %}

{#- Return the Euclidean norm of the array `vector`. -#}
{% macro compute_vector_norm(vector) -%}
sqrt(aggregate({{ vector }}, 0d, (_sum, _term) -> _sum + _term * _term))
{%- endmacro %}

{#-
Return the Euclidean distance between the arrays `a` and `b`, which have one element per feature. The sum is unrolled
because Spark generates code for plain expressions but interprets lambda functions.
-#}
{% macro compute_vector_distance(a, b) -%}
sqrt({% for j in range(get_feature_count()) %}{{ ' + ' if j }}pow({{ a }}[{{ j }}] - {{ b }}[{{ j }}], 2){% endfor %})
{%- endmacro %}

{#- Return an array with one element per feature: `template`, with each @ replaced by the feature's index. -#}
{% macro build_feature_array(template) -%}
array({% for j in range(get_feature_count()) %}{{ ', ' if j }}{{ template | replace('@', j) }}{% endfor %})
{%- endmacro %}
