{%- set columns = ['scope_id', 'point_id', 'cluster_id', 'probability', 'is_member', 'label'] %}

with members as (

    {{ select_cluster_members(ref('int_partition__selected_assignments'), ref('int_partition__best_k')) }}

)

{{ map_to_public_ids('members', columns + ['designation'] * has_star_points(), ref('int_partition__grouping')) }}
