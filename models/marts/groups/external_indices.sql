select * from {{ ref('int_partition__external_indices') }}
{% if var('second_level') %}
    union all
    select * from {{ ref('int_subgroups__external_indices') }}
{% endif %}
