models:
  - name: int_classify__labelled_rows
    description: One row per valid input row, with its input columns `x0`, `x1`, ... and its label, if any.
    config: &ephemeral
      materialized: ephemeral
      enabled: &classify "{{ 'classify' in var('steps') }}"
  - name: int_classify__rows
    description: >-
      The rows of `int_classify__labelled_rows`, each with its `split` (train, test, unlabelled, or the reason for its
      exclusion) and, for training rows, its `fold`.
    config:
      enabled: *classify
  - name: int_classify__cuts
    description: One row per cut that excludes rows from classification, with the number removed.
    config: *ephemeral
  - name: int_classify__cross_validation
    description: One row per candidate, fold, true label and predicted label, with its count of training rows.
    config:
      enabled: *classify
      meta:
        reads_columns: true
        settings: [classifiers, classifier_grids, seed, has_stars, features, feature_weights, max_correlation, pca]
