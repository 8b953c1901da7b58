with members as (

    select
        point_id,
        cluster_id,
        probability
    from {{ ref('cluster_members') }}

)

select
    staged.point_id,
    {% for column in get_input_columns() %}
        staged.{{ adapter.quote(get_staged_name(column.name)) }} as {{ adapter.quote(column.alias) }}, -- noqa: AL09
    {% endfor %}
    members.cluster_id,
    members.probability
from {{ ref('stg_rows') }} as staged
left join members on staged.point_id = members.point_id
