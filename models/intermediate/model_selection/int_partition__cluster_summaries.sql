{%- set columns = ['scope_id', 'cluster_id', 'algorithm', 'n_members', 'share', 'rms_radius', 'dispersion'] %}

with fit_summaries as (

    {{ summarise_clusters(ref('int_partition__moments'), ref('int_partition__best_k')) }}

)

{{ map_to_public_ids('fit_summaries', columns, ref('int_partition__grouping')) }}
