models:
  - name: int_partition__models
    description: One row per first-level scope, algorithm and k, with the columns of `fits` and the `model` as JSON.
    config:
      enabled: "{{ 'partition' in var('steps') }}"
      meta:
        settings:
          - algorithms
          - k
          - k_min
          - k_max
          - k_step
          - seed
          - engine
          - max_iterations
          - restarts
          - sample_size
          - polish_passes
          - min_neighbours
          - dbscan_radius
          - hdbscan_min_size
          - mean_shift_bandwidth
          - affinity_preference
          - kde_bandwidth
