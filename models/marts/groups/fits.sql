select * except (model) from {{ ref('int_partition__models') }}
{% if var('second_level') %}
    union all
    select * except (model) from {{ ref('int_subgroups__models') }}
{% endif %}
