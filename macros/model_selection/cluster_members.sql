{#-
Assign each point to a group of its scope's selected fit.

Under the verdict `no_structure` every point is in group 0. Noise has cluster_id -1. `is_member` is false for noise and
for a probability below `membership_threshold`.

Parameters:
    labels: A relation with one row per point, whose arrays hold only the selected fit.
    best_k: A relation with the result of `select_best_k`.

Returns:
    A query with scope_id, point_id, cluster_id, probability, is_member, label and, for stars, designation.
-#}
{% macro select_cluster_members(labels, best_k) -%}
select /*+ broadcast(selected_fits) */
    scope_id,
    point_id,
    if(is_one_group, 0, cluster_ids[0]) as cluster_id,
    if(is_one_group, 1d, double(probabilities[0])) as probability,
    is_one_group or {{ is_judged('cluster_ids[0]', 'probabilities[0]') }} as is_member,
    label
    {%- if has_star_points() %},
    {{ format_designation('point_id', 'release') }} as designation
    {%- endif %}
from {{ labels }}
inner join (
    select scope_id, verdict = 'no_structure' as is_one_group from {{ best_k }} where is_chosen
) as selected_fits
    using (scope_id)
{%- endmacro %}

{#-
Replace the selected fit's internal cluster ids by the public ids, which persist across refits.

Parameters:
    rows: The relation to read.
    columns: The names of the columns to select. Those that end in `cluster_id` are mapped, and noise remains -1.
    grouping: The relation int_partition__grouping, whose array cluster_ids is indexed by the internal id.

Returns:
    A query with `columns`.
-#}
{% macro map_to_public_ids(rows, columns, grouping) -%}
select /*+ broadcast(public_ids) */
    {%- for name in columns %}
    {% if name.endswith('cluster_id') %}int(coalesce(get(cluster_ids, {{ name }}), {{ name }})) as {% endif %}{{ name }}{{ ',' if not loop.last }}
    {%- endfor %}
from {{ rows }}
cross join (select cluster_ids from {{ grouping }}) as public_ids
{%- endmacro %}
