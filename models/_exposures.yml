# An exposure cannot depend on a disabled model, so there is one exposure per branch.
exposures:
  - name: star_cluster_report
    label: "Report: star clusters"
    description: The sky map and each cluster's diagrams, in the page that `starhouse report` writes.
    type: dashboard
    owner: &owner {name: starhouse}
    config: {enabled: "{{ 'search' in var('steps') }}"}
    depends_on: [ref('stars'), ref('star_clusters'), ref('star_cluster_members'), ref('filter_funnel'), ref('quality_results')]
  - name: partition_report
    label: "Report: choice of k"
    description: The vote, the elbow, each index against k, the silhouette plot and the 3D view.
    type: dashboard
    owner: *owner
    config: {enabled: "{{ 'partition' in var('steps') }}"}
    depends_on:
      - ref('scopes')
      - ref('scope_features')
      - ref('int_partition__points')
      - ref('validity_indices')
      - ref('k_votes')
      - ref('best_k')
      - ref('clusters')
      - ref('cluster_members')
      - ref('cluster_profiles')
      - ref('silhouettes')
      - ref('filter_funnel')
      - ref('quality_results')
  - name: classification_report
    label: "Report: classification"
    description: The classifiers' scores and the selected classifier's confusion matrix.
    type: dashboard
    owner: *owner
    config: {enabled: "{{ 'classify' in var('steps') }}"}
    depends_on: [ref('classifier_candidates'), ref('classifier_metrics'), ref('confusion_matrix')]
  - name: bandwidth_report
    label: "Report: effective bandwidth"
    description: The bandwidth curves and the heat map of the generator's errors.
    type: dashboard
    owner: *owner
    config: {enabled: "{{ 'bandwidth' in var('steps') }}"}
    depends_on: [ref('traffic_methods'), ref('effective_bandwidth'), ref('traffic_generator')]
  - name: member_lists
    label: Member lists for TOPCAT and notebooks
    description: The tables that astronomers export with `starhouse export` or `starhouse.to_astropy`.
    type: notebook
    owner: *owner
    config: {enabled: "{{ 'search' in var('steps') }}"}
    depends_on:
      - ref('star_clusters')
      - ref('star_cluster_members')
      - ref('cluster_isochrones')
      - ref('radial_profiles')
      - ref('mass_functions')
      - ref('posterior_draws')
  - name: bi_tools
    label: Groups in BI tools
    description: The tables that analysts join to their data through `starhouse serve`, which also exposes every mart.
    type: application
    owner: *owner
    config: {enabled: "{{ 'partition' in var('steps') }}"}
    depends_on: [ref('best_k'), ref('clusters'), ref('cluster_members')]
