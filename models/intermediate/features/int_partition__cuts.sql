with removed_counts as (

    select
        scope_id,
        removed_by as cut,
        count(*) as rows_removed
    from {{ ref('int_partition__rows') }}
    group by scope_id, removed_by

),

scope_cuts as (

    {% for scope in get_first_level_scopes() %}
        select
            {{ scope.scope_id }} as scope_id,
            posexplode(array('{{ get_partition_cut_names(scope) | join("', '") }}')) as (cut_order, cut)
        {{ 'union all' if not loop.last }}
    {% endfor %}

)

select /*+ broadcast(removed_counts) */
    scope_cuts.scope_id,
    scope_cuts.cut_order,
    scope_cuts.cut,
    coalesce(removed_counts.rows_removed, 0) as rows_removed
from scope_cuts
left join removed_counts on scope_cuts.scope_id = removed_counts.scope_id and scope_cuts.cut = removed_counts.cut
