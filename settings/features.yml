features:
  description: The columns to partition or classify on. By default the Gaia feature sets, or any other table's usable columns.
  type: [array, "null"]
  items: {type: string}
  minItems: 1
  maxItems: 2000
  uniqueItems: true
treatments:
  description: The preprocessing of each named column under `auto` scaling. A listed column is never dropped as noise.
  type: [object, "null"]
  additionalProperties: {enum: [number, log, date, longitude, category, drop]}
feature_sets:
  description: The Gaia feature sets to sweep when no `features` are named.
  type: array
  items: {enum: [cartesian, astrometric]}
  minItems: 1
  uniqueItems: true
scaling:
  description: >
    The scalings to apply. Each scaling of each feature set is a scope. By default `standard` for the Gaia feature sets,
    and otherwise `auto`, which preprocesses each column according to its type and distribution.
  type: [array, "null"]
  items: {enum: [auto, standard, robust, none]}
  minItems: 1
  uniqueItems: true
feature_weights:
  description: A factor for each feature, in order, applied after scaling.
  type: [array, "null"]
  items: {type: number, minimum: 0}
max_correlation:
  description: Drop a feature whose absolute correlation with an earlier one reaches this.
  type: [number, "null"]
  exclusiveMinimum: 0
  maximum: 1
pca:
  description: >
    Project on principal components. The value is their number or, below 1, the fraction of variance to retain.
  type: [number, "null"]
  exclusiveMinimum: 0
outliers:
  description: The outlier detection method. By default `zscore` for the Gaia feature sets and `none` otherwise.
  enum: [null, none, zscore, knn, kmeans, replicator]
outlier_sigma:
  description: With `zscore`, a row is removed if any feature is more than this many standard deviations from its mean.
  type: number
  exclusiveMinimum: 0
outlier_share:
  description: With `knn`, `kmeans` or `replicator`, the fraction of rows to remove.
  type: number
  exclusiveMinimum: 0
  maximum: 0.5
second_level:
  description: Sweep and vote again within each compact group of the selected fit.
  type: boolean
max_dispersion:
  description: A group is dispersed, and not swept again, if its RMS radius is above this many times the whole scope's.
  type: number
  exclusiveMinimum: 0
min_group_size:
  description: A group with fewer rows than this is not swept again.
  type: integer
  minimum: 2
