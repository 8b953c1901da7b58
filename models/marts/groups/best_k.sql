select * from {{ ref('int_partition__best_k') }}
{% if var('second_level') %}
    union all
    select * from {{ ref('int_subgroups__best_k') }}
{% endif %}
