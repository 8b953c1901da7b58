select * from {{ ref('int_partition__validity_indices') }}
{% if var('second_level') %}
    union all
    select * from {{ ref('int_subgroups__validity_indices') }}
{% endif %}
