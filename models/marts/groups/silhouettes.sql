{# The plot requires fewer rows than the index. #}
{% set plot_sample_size = 1000 %}
{% set n_rows = var('pair_rows') if 'silhouette' in get_configured_indices()
    else [var('pair_rows'), plot_sample_size] | min %}
{% set columns = ['fit_id', 'point_id', 'cluster_id', 'nearest_cluster_id', 'silhouette', 'weight'] %}

with assignments as (

    {{ explode_assignments(ref('int_partition__selected_assignments')) }}

),

samples as (

    {{ draw_stratified_sample('assignments', ref('int_partition__moments'), n_rows) }}

),

fit_silhouettes as (

    {{ compute_row_silhouettes('samples') }}

)

{{ map_to_public_ids('fit_silhouettes', columns, ref('int_partition__grouping')) }}
