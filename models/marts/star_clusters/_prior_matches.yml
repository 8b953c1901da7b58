models:
  - name: prior_matches
    description: One row per row of `cluster_priors` and cluster that it matches, or one row if it matches none.
    config:
      enabled: "{{ 'search' in var('steps') and var('cluster_priors') is not none }}"
    data_tests:
      - primary_key: {arguments: {columns: [], nullable: [prior_name, cluster_id]}}
    columns:
      - name: prior_name
        description: The cluster's name in `cluster_priors`.
      - name: cluster_id
        description: The cluster whose fit used the values. Null if the name matches no cluster.
      - name: name
        description: That cluster's name in `star_clusters`.
      - name: known_metallicity_dex
        description: The supplied [M/H].
      - name: known_metallicity_error_dex
        description: Its standard error.
      - name: known_extinction_v_mag
        description: The supplied A_V.
      - name: known_extinction_v_error_mag
        description: Its standard error.
      - name: known_distance_modulus_mag
        description: The supplied distance modulus, or that of the supplied distance.
      - name: known_distance_modulus_error_mag
        description: Its standard error.
