models:
  - name: int_partition__features
    description: >
      One row per scope and valid input row, with its features in their original units and the first cut that it fails.
    config:
      materialized: ephemeral
      enabled: &partition "{{ 'partition' in var('steps') }}"
  - name: int_partition__filtered_points
    description: >
      The rows that pass every cut, as the input of the fitted outlier methods. An explicit scaling is already applied.
    config:
      materialized: transient
      enabled: &fitted_outliers "{{ 'partition' in var('steps') and var('outliers') not in ('none', 'zscore') }}"
  - name: int_partition__outliers
    description: One row per scope and outlier.
    config:
      enabled: *fitted_outliers
      meta:
        reads_columns: true
        settings:
          [outliers, outlier_share, outlier_neighbours, outlier_centres, seed, scaling, features, feature_weights, max_correlation, pca]
  - name: int_partition__rows
    description: >
      One row per scope and valid input row. `x0`... are its features in their original units, and `removed_by` names
      the cut that excludes it from the sweep, if any.
    config:
      enabled: *partition
  - name: int_partition__points
    description: >
      One row per scope and row that passes every cut, with its scaled features `f0`... and its seeded `draw`. Under
      `auto` scaling, `b0`... are the features that are fitted, in which rounded values are jittered.
    config:
      enabled: *partition
  - name: int_partition__cuts
    description: One row per scope and cut, with the number of rows that the cut removes.
    config:
      materialized: ephemeral
      enabled: *partition
  - name: int_partition__feature_scales
    description: One row per scope and feature, with the `centre`, `scale` and `weight` of an explicit scaling.
    config:
      enabled: &explicit_scaling "{{ 'partition' in var('steps') and var('scaling') != ['auto'] }}"
  - name: int_partition__scaled_rows
    description: The rows that pass every cut, scaled and weighted, before any projection.
    config:
      materialized: ephemeral
      enabled: *explicit_scaling
  - name: int_partition__treatments
    description: One row per scope, with the fitted default preprocessing as a JSON document in `treatment`.
    config:
      enabled: &auto_scaling "{{ 'partition' in var('steps') and var('scaling') == ['auto'] }}"
      meta:
        reads_columns: true
        settings: [features, feature_weights, max_correlation, pca]
  - name: int_partition__preprocessed_rows
    description: The rows that pass every cut, transformed by the fitted default preprocessing.
    config:
      materialized: transient
      enabled: *auto_scaling
  - name: int_partition__covariance
    description: One row per scope, with the lower triangle of the scaled features' covariance matrix.
    config:
      materialized: transient
      enabled: &projected "{{ 'partition' in var('steps') and var('pca') is not none and var('scaling') != ['auto'] }}"
  - name: int_partition__principal_components
    description: The rows of `principal_components`, computed from `int_partition__covariance`.
    config:
      enabled: *projected
      meta:
        settings: [pca]
