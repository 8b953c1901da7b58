models:
  - name: fits
    description: One row per scope, algorithm and k. A k above the scope's number of distinct rows is not fitted.
    config:
      enabled: "{{ 'partition' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [fit_id]}}
    columns:
      - name: fit_id
        description: The fit's id. Its digits are the scope's id, then two for the algorithm and four for k.
      - name: scope_id
        description: The set of points that was fitted.
      - name: algorithm
        description: A name from the setting `algorithms`.
      - name: k
        description: The number of groups requested or, if `finds_own_k`, found. Noise is not a group.
      - name: k_found
        description: The number of groups that contain at least one row.
      - name: iterations
        description: >
          The number of iterations of the best restart, before polishing; for bisecting k-means, of its slowest split.
          Null if the algorithm does not count iterations.
      - name: converged
        description: False if the fit was still improving at `max_iterations`.
      - name: objective
        description: >
          The objective over all of the scope's scaled rows: the negative log-likelihood for `gmm`, and otherwise W, the
          sum of squares about the groups' means, excluding noise.
      - name: is_candidate
        description: False for k = 1 and the neighbours of the range, which are fitted only for the indices.
      - name: finds_own_k
        description: Whether the algorithm determines k itself.
      - name: n_fitted
        description: The number of rows on which the algorithm was run.
      - name: is_extended
        description: Whether the algorithm was run on a sample, and the fit was then extended to all rows.
      - name: polish_passes
        description: The number of iterations on all rows that followed the fit on the sample.
      - name: n_parameters
        description: The number of free parameters of a Gaussian mixture.
