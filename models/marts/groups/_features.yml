models:
  - name: scopes
    description: One row per set of points that is swept. Indices are comparable only within a scope.
    config:
      enabled: &partition "{{ 'partition' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [scope_id]}}
    columns:
      - name: scope_id
        description: The scope's id. `clusters` is computed from scope 1.
      - name: level
        description: The level, which is 1, or 2 for the rows of one first-level group.
      - name: feature_set
        description: >
          `cartesian`, `astrometric`, `named` for the columns in `features`, or `chosen` for columns that are selected
          automatically.
      - name: scaling
        description: "`auto`, `standard`, `robust` or `none`."
      - name: parent_cluster_id
        description: At the second level, the row of `clusters` that is swept.
      - name: n_points
        description: The number of rows in the scope.
      - name: n_features
        description: The number of features, or principal components, that vary within the scope.
  - name: scope_features
    description: >
      One row per first-level scope and feature or dropped column. The scaled value is (x - centre) / scale * weight,
      where x is the column's value under its `treatment`.
    config:
      enabled: *partition
    data_tests:
      - primary_key: {arguments: {columns: [scope_id, feature_index]}}
    columns:
      - name: scope_id
        description: The scope.
      - name: n_points
        description: The number of rows that pass every cut.
      - name: feature_index
        description: The feature's index, from 0.
      - name: feature
        description: The column's name and, for a category, the level.
      - name: centre
        description: The mean or, under robust scaling, the median; in the unit of x.
      - name: scale
        description: The standard deviation, the interquartile range, or 1; in the unit of x.
      - name: weight
        description: The feature's weight, which is 0 for a dropped column.
      - name: column_name
        description: The input column from which the feature is derived.
      - name: is_text
        description: Whether the input column was read as strings and not as numbers.
      - name: treatment
        description: >
          The definition of x: `number`, the value itself; `log`, ln(value + log_offset); `date`, days since 1970;
          `longitude`, the value shifted into the 360 degrees from wrap_start; `category`, 1 for the level and
          otherwise 0; or `drop`, undefined.
      - name: level
        description: The value of a categorical column that this feature indicates.
      - name: log_offset
        description: The offset that is added before the logarithm is taken.
      - name: wrap_start
        description: For a longitude, the angle in degrees at which the circle is cut.
      - name: reason
        description: The reason why the column is dropped. Null for a feature that is used.
      - name: axis
        description: >
          The feature's index among the points' coordinates. Null if it is not a coordinate, as when the coordinates are
          principal components.
  - name: principal_components
    description: One row per scope, retained principal component and feature. Built when `pca` is set.
    config:
      enabled: "{{ 'partition' in var('steps') and var('pca') is not none }}"
    data_tests:
      - primary_key: {arguments: {columns: [scope_id, component, feature_index]}}
    columns:
      - name: scope_id
        description: The scope.
      - name: component
        description: The component's index, from 0, in descending order of variance.
      - name: feature_index
        description: The feature, as in `scope_features`.
      - name: loading
        description: The scaled feature's coefficient in the component.
      - name: variance_share
        description: The fraction of the scope's variance that the component explains.
