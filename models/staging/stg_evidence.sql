{%- set group_column = find_raw_column('group', var('evidence')) or find_raw_column('grupo', var('evidence')) %}
{%- set id_column = find_raw_column('id', var('evidence')) or find_raw_column('source_id', var('evidence')) %}
{%- if execute and not (group_column and id_column) %}
    {%- do exceptions.raise_compiler_error(
        'The evidence ' ~ var('evidence') ~ ' must be a loaded dataset with the columns group and id, or GRUPO and ID.'
    ) %}
{%- endif %}

with evidence_rows as (

    select
        {{ normalise_id(adapter.quote(id_column.name if id_column else 'id')) }} as id,
        trim(cast({{ adapter.quote(group_column.name if group_column else 'group') }} as string)) as label
    from {{ source('raw', 'evidence') }}

)

select
    id,
    case
        when min(label) = max(label) then min(label)
        else raise_error(concat('The evidence assigns the id ', id, ' to two groups; keep one of its rows.'))
    end as label
from evidence_rows
where id is not null and label is not null
group by id
