models:
  - name: int_partition__fit_assignments
    description: >
      One row per point, with one element for each fit of its scope in the arrays `fit_ids`, `cluster_ids` (-1 for
      noise) and, under a membership threshold, `probabilities`. It is recomputed on each read and not stored, because
      99 fits of 20 million rows have 2 billion labels.
    config:
      materialized: transient
      enabled: &partition "{{ 'partition' in var('steps') }}"
      meta: {settings: [membership_threshold]}
  - name: int_partition__moments
    description: >
      One row per fit, group and `is_judged`, with `n_points` and the arrays `means` and `variances`, over all rows.
    config:
      enabled: *partition
      meta: {multiplies_rows: true}
  - name: int_partition__separation_scores
    description: One row per fit that has at least two groups, with the default vote's measures.
    config:
      enabled: *partition
      meta: {settings: [vote_rows, pair_rows]}
  - name: int_partition__validity_indices
    description: The first level's rows of `validity_indices`.
    config:
      enabled: *partition
      meta: {multiplies_rows: true}
  - name: int_partition__k_votes
    description: The first level's rows of `k_votes`.
    config: {materialized: ephemeral, enabled: *partition}
  - name: int_partition__best_k
    description: The first level's rows of `best_k`.
    config: {enabled: *partition}
  - name: int_partition__selected_fit
    description: The first scope's selected fit, with the preprocessing or scaling that transforms a row into a point.
    config: {materialized: transient, enabled: *partition}
  - name: int_partition__grouping
    description: >
      One row, with the public `cluster_ids` of the selected fit's groups and `grouping`, the JSON pipeline that assigns
      a row to a group. The model reads its own published version, so that a group which persists keeps its id.
    config:
      enabled: *partition
      meta: {reads_columns: true, reads_published: true}
  - name: int_partition__selected_assignments
    description: The points of the first scope, labelled by its selected fit only.
    config: {materialized: transient, enabled: *partition}
  - name: int_partition__assignments
    description: The rows of `cluster_members`, which are the selected fit's labels under the public cluster ids.
    config: {materialized: ephemeral, enabled: *partition}
  - name: int_partition__cluster_summaries
    description: One row per group of the selected fit, with its public id, size and dispersion.
    config: {materialized: ephemeral, enabled: *partition}
  - name: int_partition__contingency
    description: One row per fit, known label and group, with `n_rows`.
    config:
      enabled: &labelled "{{ 'partition' in var('steps') and (var('label_column') or var('evidence')) is not none }}"
      meta: {multiplies_rows: true}
  - name: int_partition__label_matching
    description: >
      One row per fit, with `n_matched`, the number of rows that the optimal one-to-one matching of groups to labels
      classifies correctly.
    config: {materialized: transient, enabled: *labelled}
  - name: int_partition__external_indices
    description: The first level's rows of `external_indices`.
    config: {enabled: *labelled}
  - name: int_partition__gap_reference_fits
    description: >
      One row per fit and uniform reference dataset, with the within-group `variance` of k-means at the fit's k.
    config:
      enabled: "{{ 'partition' in var('steps') and ('gap' in var('indices') or 'all' in var('indices')) }}"
      meta: {settings: [seed]}
