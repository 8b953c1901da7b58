name: starhouse
profile: starhouse
require-dbt-version: [">=1.12.0", "<1.13.0"]

model-paths: [models]
macro-paths: [macros]
analysis-paths: [analyses]
test-paths: [tests/dbt]

flags:
  send_anonymous_usage_stats: false
  skip_nodes_if_on_run_start_fails: true
  require_generic_test_arguments_property: true

# These hooks make the adapter acquire the write lock, build in a staging area, and publish and record the run.
# Read-only commands skip them.
on-run-start: "{% do adapter.start_run(selected_resources) %}"
on-run-end: "{% do adapter.end_run(results) %}"

# The models tagged starhouse are deterministic and read only what they `ref`, so a run skips those that are unchanged.
# Models in any other directory use dbt-spark's materializations, and are built on every run.
models:
  starhouse:
    +materialized: table
    staging:
      stg_evidence: &tagged {+tags: starhouse}
      stg_rows: *tagged
      stg_sources: *tagged
      stg_stars: *tagged
    intermediate:
      <<: &subjects
        bandwidth: &managed {+materialized: study_table, +tags: starhouse}
        classification: *managed
        quality: *managed
        subgroups: *managed
      clustering: *managed
      features: *managed
      isochrone_fitting: *managed
      model_selection: *managed
      search: *managed
      structure: *managed
    marts:
      <<: *subjects
      groups: *managed
      star_clusters: *managed
      stars: *managed

# These are the settings' defaults. settings/*.yml defines the meaning and the valid values of each setting.
# A comment after null gives the value that null resolves to.
vars:
  # core
  study: null  # the first file's stem, or sample
  config: null
  dataset: null  # the study's name
  input_query: null
  input_model: null
  steps: null  # [partition, search] for a Gaia catalogue, else [partition]
  seed: 0
  id_column: null
  label_column: null
  evidence: null
  max_parallax_error: 0.2
  where: null
  release: null  # detected from the files
  expectations: null
  catalog_schema: null
  cores: null
  memory: null
  scratch: null
  jars: null

  # features
  features: null  # the Gaia feature sets, or any other table's usable columns
  treatments: null  # selected per column from its values
  feature_sets: [cartesian]
  scaling: null  # [standard] for the Gaia feature sets, else [auto]
  feature_weights: null
  max_correlation: null
  pca: null
  outliers: null  # zscore for the Gaia feature sets, else none
  outlier_sigma: 5
  outlier_share: 0.01
  second_level: false
  max_dispersion: 1
  min_group_size: 100

  # fitting
  algorithms: [kmeans, bisecting_kmeans, gmm]
  k: null  # selected by the vote
  k_min: 2
  k_max: 20
  k_step: null  # 1, or larger if the range has over 100 values
  engine: native  # or mllib
  max_iterations: 200
  restarts: 2
  sample_size: 50000  # larger scopes are fitted on a sample, then refined on all rows
  polish_passes: 3
  min_neighbours: null  # this and the next five: estimated from the data
  dbscan_radius: null
  hdbscan_min_size: null
  mean_shift_bandwidth: null
  affinity_preference: null
  kde_bandwidth: null
  outlier_neighbours: 10
  outlier_centres: 10

  # model selection
  indices: [ball_hall, calinski_harabasz, hartigan, ratkowsky_lance, davies_bouldin, krzanowski_lai]
  vote: separation  # or the thesis's borda, podium, tally
  membership_threshold: 0
  pair_rows: 2000
  vote_rows: 10000

  # search
  search_significance: 6.5
  search_min_members: 6
  search_max_g: null
  search_max_ruwe: null
  search_min_parallax: null
  search_max_parallax: null
  search_tile_stars: 1000000
  search_trials: 0  # rounds of cluster injection and motion shuffling
  search_target: null
  parallax_zero_point: auto
  cluster_column: null
  isochrones: null  # the bundled PARSEC table
  cluster_priors: null
  catalogue: null
  member_list: null

  # classify
  classifiers: [knn, decision_tree, random_forest, gradient_boosting, logistic_regression, svm, mlp]
  classifier_grids: null  # each classifier's default grid
  selection_metric: f1
  test_share: 0.25
  folds: 5
  classify_max_rows: 50000
  unlisted_label: null  # rows with no label are predicted
  label_g_limit: null

  # bandwidth
  rate_column: rate
  time_column: time
  state_methods: [kde, gmm, affinity_propagation]
  state_window: null  # this and the next four: estimated from the trace
  state_k_range: null
  state_preference_per_row: null
  bandwidth_s: null
  bandwidth_t: null
  trace_generator: [[-2, 2, 0], [1, -3, 2], [1, 3, -4]]  # used if there is no input file
  trace_intervals: null  # consecutive intervals of width 1000, from 0
  trace_spread: 0.16666666666666666
  trace_jumps: 10000
