algorithms:
  description: The algorithms to fit. `given` evaluates the labels of `label_column` without fitting.
  type: array
  minItems: 1
  uniqueItems: true
  items:
    enum:
      - kmeans
      - bisecting_kmeans
      - gmm
      - kmedians
      - kmedoids
      - power_iteration
      - dbscan
      - hdbscan
      - mean_shift
      - affinity_propagation
      - kde_minima
      - given
k:
  description: The exact number of groups. The verdict is `imposed` unless the vote would have selected it.
  type: [integer, "null"]
  minimum: 2
  maximum: 2000
k_min:
  description: The smallest number of groups to try.
  type: integer
  minimum: 2
  maximum: 2000
k_max:
  description: The largest number of groups to try.
  type: integer
  minimum: 2
  maximum: 2000
k_step:
  description: >
    The step between values of k. By default 1, but a range of over 100 values is subsampled and then refined around its
    best k.
  type: [integer, "null"]
  minimum: 1
  maximum: 2000
engine:
  description: The implementation of kmeans, bisecting_kmeans and gmm.
  enum: [native, mllib]
max_iterations:
  description: The maximum number of iterations of one restart.
  type: integer
  minimum: 1
  maximum: 100000
restarts:
  description: The number of random initialisations at each k, in addition to those derived from the neighbouring k.
  type: integer
  minimum: 1
  maximum: 1000
sample_size:
  description: >
    A scope with more rows is fitted on a weighted sample of this size (five times this size for kmeans and
    bisecting_kmeans), then polished on all rows.
  type: integer
  minimum: 1000
  maximum: 5000000
polish_passes:
  description: The maximum number of iterations on all rows that follow a k-means or mixture fit on the sample.
  type: integer
  minimum: 0
  maximum: 1000
min_neighbours:
  description: >
    The minimum number of rows in a dense neighbourhood in dbscan and hdbscan, including the row itself; by default it
    grows with the numbers of rows and features.
  type: [integer, "null"]
  minimum: 2
  maximum: 1000
dbscan_radius:
  description: DBSCAN's epsilon, in scaled features; by default the knee of the sorted neighbour distances.
  type: [number, "null"]
  exclusiveMinimum: 0
hdbscan_min_size:
  description: The minimum size of an hdbscan group, in fitted rows; by default 0.5% of them, and at least 5.
  type: [integer, "null"]
  minimum: 2
mean_shift_bandwidth:
  description: The kernel's radius, in scaled features; by default the mean radius that contains a tenth of the rows.
  type: [number, "null"]
  exclusiveMinimum: 0
affinity_preference:
  description: >
    The negated reduction of the sum of squares, over all rows, that an exemplar must achieve; by default 2% of the
    total.
  type: [number, "null"]
  exclusiveMaximum: 0
kde_bandwidth:
  description: The Gaussian kernel's standard deviation, in the scaled feature; by default Silverman's rule.
  type: [number, "null"]
  exclusiveMinimum: 0
outlier_neighbours:
  description: The rank of the nearest neighbour whose distance is a row's score, for knn outliers.
  type: integer
  minimum: 1
  maximum: 200
outlier_centres:
  description: The number of centres, for kmeans outliers.
  type: integer
  minimum: 1
  maximum: 1000
