{%- set other_steps = var('steps') | reject('eq', 'partition') | list %}
{%- set other_steps = other_steps | reject('eq', 'bandwidth') | list if var('dataset') == 'sample' else other_steps %}
{#-
    The branches depend on the quality gate and nothing depends on the funnel, so this dependency keeps the funnel from
    competing with the gate for cores.
#}
{%- if var('has_stars') %}{% do ref('int_quality__stars_gate') %}{% endif %}

with row_categories as (

    select 'ingested' as category from {{ source('raw', 'dataset') }}
    {% if var('where') %}
        union all
        select 'filtered' as category from ({{ select_raw_rows(matches_where=false) }})
    {% endif %}
    {% if var('has_stars') %}
        union all
        select if(is_possible, 'possible', 'impossible') as category from {{ ref('stars') }}
    {% endif %}

),

totals as (

    select
        count_if(category = 'ingested') as n_ingested,
        count_if(category = 'filtered') as n_filtered,
        count_if(category = 'possible') as n_possible,
        count_if(category = 'impossible') as n_impossible
    from row_categories

),

branch_cuts as (

    {% for step in other_steps %}
        select
            '{{ step }}' as branch,
            cut_order,
            cut,
            rows_removed
        from {{ ref('int_' ~ step ~ '__cuts') }}
        {{ 'union all' if 'partition' in var('steps') or not loop.last }}
    {% endfor %}
    {% if 'partition' in var('steps') %}
        select
            if(scope_id = 1, 'partition', concat('partition, scope ', scope_id)) as branch,
            cut_order,
            cut,
            rows_removed
        from {{ ref('int_partition__cuts') }}
    {% endif %}

),

-- Spark recomputes a CTE for each reference, so each branch's cuts are collected into one array, to which the cuts
-- common to all branches are prepended.
branch_cut_arrays as (

    select
        branch,
        collect_list((cut_order, cut, rows_removed)) as step_cuts
    from (select /*+ coalesce(1) */ * from branch_cuts) as single_partition
    group by branch

),

all_cuts as (

    select /*+ broadcast(totals) */
        branch_cut_arrays.branch,
        totals.n_ingested,
        inline(concat(
            {% if var('where') %}
                array(struct(
                    -3 as cut_order,
                    {{ adapter.sql_string('where ' ~ var('where')) }} as cut,
                    totals.n_filtered as rows_removed
                )),
            {% endif %}
            {% if var('has_stars') %}
                array(
                    struct(
                        -2 as cut_order,
                        'repeated source' as cut,
                        totals.n_ingested - totals.n_filtered - totals.n_possible - totals.n_impossible as rows_removed
                    ),
                    struct(-1 as cut_order, 'impossible value' as cut, totals.n_impossible as rows_removed)
                ),
            {% endif %}
            branch_cut_arrays.step_cuts
        ))
    from branch_cut_arrays
    cross join totals

),

cumulative_counts as (

    select
        *,
        row_number() over by_cut_order as cut_number,
        n_ingested - sum(rows_removed) over by_cut_order as rows_out
    from all_cuts
    window by_cut_order as (partition by branch order by cut_order rows unbounded preceding)

)

select
    branch,
    cut_number as cut_order,
    cut,
    rows_out + rows_removed as rows_in,
    rows_removed,
    rows_out
from cumulative_counts
