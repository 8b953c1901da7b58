{#- Bins double in width, since completeness depends on ratios. The member count bins start from this value. #}
{%- set base_member_count = 5 %}
{#- The first distance bin ends at this value, and the following bins double in width. #}
{%- set base_distance_pc = 500 %}

with binned_clusters as (

    select
        *,
        int({{ base_member_count }} * pow(2, floor(log2(n_members / {{ base_member_count }}) + 1e-9))) as min_members,
        if(
            distance_pc < {{ base_distance_pc }},
            0,
            int({{ base_distance_pc }} * pow(2, floor(log2(distance_pc / {{ base_distance_pc }}))))
        ) as min_distance_pc
    from {{ ref('planted_clusters') }}

)

select
    min_members,
    2 * min_members - 1 as max_members,
    min_distance_pc,
    greatest(2 * min_distance_pc, {{ base_distance_pc }}) as max_distance_pc,
    count(*) as n_planted,
    count_if(is_recovered) as n_recovered,
    count_if(is_recovered) / count(*) as completeness,
    avg(if(is_recovered, f1, null)) as mean_f1
from binned_clusters
group by min_members, min_distance_pc
