{#- Two clusters are linked if they are closer than this, and have similar velocities. #}
{%- set max_separation_pc = 70 %}
{#- Each cluster's distance may be moved towards the other's by twice its error, up to this limit. #}
{%- set max_distance_shift_pc = 75 %}
{#- The space velocities of linked clusters differ by less than this. #}
{%- set link_km_s = 5 %}
{#- No two clusters of an association differ by more than this, so a chain of links cannot drift in velocity. #}
{%- set max_difference_km_s = 8 %}
{#- Nor are they further apart than this, along or across the line of sight, which bounds the number of pairs. #}
{%- set max_extent_pc = 600 %}
{#- This is the error of a missing radial velocity. #}
{%- set missing_error_km_s = 100 %}
{%- set axes = compute_sky_axes() %}
{%- set pair_columns = [
    'cluster_id', 'radial_km_s', 'radial_weight', 'x', 'y', 'z', 'motion_x', 'motion_y', 'motion_z',
] %}

with clusters as (

    select /*+ coalesce(1) */
        cluster_id,
        distance_pc,
        least(2 * distance_error_pc, {{ max_distance_shift_pc }}) as max_shift_pc,
        coalesce(radial_velocity_km_s, 0) as radial_km_s,
        {% for axis, components in axes.items() %}
            {{ components.radial }} as {{ axis }},
            pmra_mas_yr * {{ components.east }} + pmdec_mas_yr * {{ components.north }} as motion_{{ axis }},
        {% endfor %}
        -- 1 + the relative cost of changing the radial velocity: twice its error costs as much as max_difference_km_s.
        1 + pow({{ max_difference_km_s }} / 2 / greatest(coalesce(
            radial_velocity_error_km_s,
            if(radial_velocity_km_s is null, {{ missing_error_km_s }}, {{ link_km_s }})
        ), 0.01), 2) as radial_weight
    from {{ ref('int_search__clusters') }}
    where distance_pc is not null

),

pairs_with_distances as (

    select /*+ broadcast(b) */
        {% for name in pair_columns %}
            a.{{ name }} as a_{{ name }},
            b.{{ name }} as b_{{ name }},
        {% endfor %}
        a.x * b.x + a.y * b.y + a.z * b.z as cosine,
        least(greatest((b.distance_pc - a.distance_pc) / (a.max_shift_pc + b.max_shift_pc + 1e-9), -1), 1) as shift,
        a.distance_pc + shift * a.max_shift_pc as a_pc,
        b.distance_pc - shift * b.max_shift_pc as b_pc
    from clusters as a
    inner join clusters as b
        on
            abs(a.distance_pc - b.distance_pc) < {{ max_extent_pc }}
            and 2 * a.distance_pc * b.distance_pc * (1 - a.x * b.x - a.y * b.y - a.z * b.z)
            < pow({{ max_extent_pc }}, 2)

),

pairs_with_velocities as (

    select
        *,
        {% for axis in axes %}
            {{ compute_transverse_velocity('a_motion_' ~ axis, 'a_pc') }} + a_radial_km_s * a_{{ axis }}
            - {{ compute_transverse_velocity('b_motion_' ~ axis, 'b_pc') }} - b_radial_km_s * b_{{ axis }}
                as d{{ axis }},
        {% endfor %}
        dx * a_x + dy * a_y + dz * a_z as along_a,
        dx * b_x + dy * b_y + dz * b_z as along_b,
        a_pc * a_pc + b_pc * b_pc - 2 * a_pc * b_pc * cosine as separation_pc2
    from pairs_with_distances

),

-- The velocity difference d is minimised over changes to both radial velocities, each at its cost. With p = (along_a,
-- along_b) and M = ((a_radial_weight, cosine), (cosine, b_radial_weight)), the squared minimum is |d|^2 - p' M^-1 p.
-- It is the difference in space velocity if both radial velocities are precise, and what the proper motions alone
-- require if both are missing.
pairs as (

    select
        a_cluster_id as cluster_id,
        b_cluster_id as other_id,
        separation_pc2,
        dx * dx + dy * dy + dz * dz
        - (b_radial_weight * along_a * along_a + a_radial_weight * along_b * along_b - 2 * cosine * along_a * along_b)
        / (a_radial_weight * b_radial_weight - cosine * cosine) as difference_km_s2
    from pairs_with_velocities

),

-- The conditions are inside the aggregates, since Spark would expand a filter into many copies of the terms above.
adjacency_lists as (

    select
        array(cluster_id) as ids,
        collect_list(if(difference_km_s2 < pow({{ max_difference_km_s }}, 2), other_id, null)) as compatible_ids,
        collect_list(if(
            cluster_id != other_id and separation_pc2 < pow({{ max_separation_pc }}, 2)
            and difference_km_s2 < pow({{ link_km_s }}, 2),
            named_struct('difference', round(difference_km_s2, 6), 'ids', array(cluster_id, other_id)),
            null
        )) as links
    from pairs
    group by cluster_id

),

-- There are few clusters, so the groups and the links are each collected into one array.
graph as (

    select
        collect_list(named_struct('ids', ids, 'compatible_ids', compatible_ids)) as groups,
        filter(sort_array(flatten(collect_list(links))), link -> link.ids[0] < link.ids[1]) as links
    from adjacency_lists
    where size(links) > 0

),

-- The links are taken in order of velocity difference. Each merges its two groups, if every cluster of one is
-- compatible with every cluster of the other. `transform` over a single element only gives the two groups a name.
merged_groups as (

    select
        inline(aggregate(links, groups, (state, link) -> transform(
            array(filter(state, item -> arrays_overlap(item.ids, link.ids))),
            ends -> if(
                size(ends) = 2 and size(array_except(get(ends, 1).ids, ends[0].compatible_ids)) = 0,
                array_append(filter(state, item -> not arrays_overlap(item.ids, link.ids)), named_struct(
                    'ids', concat(ends[0].ids, ends[1].ids),
                    'compatible_ids', array_intersect(ends[0].compatible_ids, ends[1].compatible_ids)
                )),
                state
            )
        )[0]))
    from graph

)

select
    cluster_id,
    dense_rank() over (order by array_min(ids)) as parent_id
from merged_groups
    lateral view explode(ids) as cluster_id
where size(ids) > 1
