models:
  - name: validity_indices
    description: One row per fit and index. Values are comparable only within a scope.
    config:
      enabled: &partition "{{ 'partition' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [fit_id, index_name]}}
    columns:
      - &scope_id {name: scope_id, description: The set of points that was swept.}
      - &fit_id {name: fit_id, description: The row of `fits`.}
      - &algorithm {name: algorithm, description: The fit's algorithm.}
      - &k {name: k, description: The fit's number of groups.}
      - name: is_candidate
        description: False for k = 1 and the neighbours of the range, which have values but no ranks.
      - name: index_name
        description: A name from docs/indices.md.
      - name: value
        description: The index's value by its published formula. Null where it is undefined, as in a division by zero.
      - name: rank
        description: >
          The rank among the algorithm's candidates by the index's selection rule, from 1. Ties share a rank. Null if
          the rule is undefined at this k.
      - name: scope_rank
        description: The rank among the candidates of all algorithms in the scope.
  - name: external_indices
    description: >
      One row per fit, evaluated on the rows whose label is known. Built when `label_column` or `evidence` is set.
    config:
      enabled: "{{ 'partition' in var('steps') and (var('label_column') or var('evidence')) is not none }}"
    data_tests:
      - primary_key: {arguments: {columns: [fit_id]}}
    columns:
      - *fit_id
      - *scope_id
      - *algorithm
      - *k
      - name: n_labelled
        description: The number of rows with a known label, excluding those below the membership threshold.
      - name: rand
        description: The fraction of pairs of rows on which the fit and the labels agree.
      - name: adjusted_rand
        description: The Rand index, rescaled so that chance agreement is 0 and full agreement is 1.
      - name: mutual_information_bits
        description: The mutual information of a row's group and its label, in bits.
      - name: normalised_mutual_information
        description: "{{ doc('normalised_mutual_information') }}"
      - name: classification_error
        description: The fraction of rows that the optimal one-to-one matching of groups to labels misclassifies.
  - name: k_votes
    description: One row per scope, algorithm and candidate k.
    config: {enabled: *partition}
    data_tests:
      - primary_key: {arguments: {columns: [fit_id]}}
    columns:
      - *scope_id
      - *fit_id
      - *algorithm
      - *k
      - name: score
        description: >
          The fit's score, where larger is better. Under the default vote it is the evidence against a single group, in
          nats. Otherwise it is the points that the indices award it among its algorithm's fits.
      - name: scope_score
        description: The score in a vote among the fits of all algorithms in the scope.
      - name: rank
        description: The rank by `score` among the algorithm's fits, from 1.
  - name: best_k
    description: One row per scope and algorithm.
    config: {enabled: *partition}
    data_tests:
      - primary_key: {arguments: {columns: [scope_id, algorithm]}}
    columns:
      - *scope_id
      - *algorithm
      - name: k
        description: The number of groups that the vote selects or that is imposed; 1 under `no_structure`.
      - name: verdict
        description: "`clear`, `ambiguous`, `edge_of_range`, `no_structure` or `imposed`."
      - name: is_chosen
        description: True on one row of each scope, that of the selected algorithm.
      - name: score
        description: The reported fit's score in `k_votes`.
      - name: runner_up_k
        description: The k of the algorithm's best competing fit.
      - name: runner_up_score
        description: The score of the fit with `runner_up_k` groups.
      - name: fit_id
        description: The reported fit. Under `no_structure` it is the best of the rejected fits.
      - name: fit_k
        description: The reported fit's k, which differs from `k` only under `no_structure`.
  - name: clusters
    description: >
      One row per group of the first scope's selected fit; a single row under `no_structure`. Noise is not a group. For
      each numeric column that could be a feature, `centre_<feature>` holds the members' mean in its original unit.
    config: {enabled: *partition}
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id]}}
    columns:
      - *scope_id
      - name: cluster_id
        description: The group's id, from 0. A group that persists through a refit keeps its id.
      - *algorithm
      - name: n_members
        description: "{{ doc('group_n_members') }}"
      - name: share
        description: The fraction of the scope's rows that are members of the group.
      - name: rms_radius
        description: The members' root mean square distance from their centre, in scaled units.
      - name: dispersion
        description: The ratio of `rms_radius` to the RMS radius of the whole scope.
      - name: mean_probability
        description: "{{ doc('group_mean_probability') }}"
  - name: cluster_members
    description: One row per point of the first scope.
    config:
      enabled: *partition
    data_tests:
      - primary_key: {arguments: {columns: [point_id]}}
    columns:
      - *scope_id
      - &point_id {name: point_id, description: "{{ doc('point_id') }}"}
      - name: cluster_id
        description: The point's row of `clusters`, or -1 for noise.
      - name: probability
        description: "{{ doc('group_probability') }}"
      - name: is_member
        description: "{{ doc('is_member') }}"
      - name: label
        description: "{{ doc('known_label') }}"
      - name: designation
        description: "{{ doc('point_designation') }}"
  - name: clustered_rows
    description: >
      One row per row of the dataset, or per distinct star, with the dataset's columns. A column of the dataset that is
      named `point_id`, `cluster_id` or `probability` gets the prefix `_own_`.
    config: {enabled: *partition}
    data_tests:
      - primary_key: {arguments: {columns: [point_id]}}
    columns:
      - *point_id
      - name: cluster_id
        description: The point's row of `clusters`; -1 for noise, and null for a row that a cut removed.
      - name: probability
        description: "{{ doc('group_probability') }}"
  - name: cluster_profiles
    description: >
      One row per group and column of the dataset, whether or not it is a feature, comparing the group with the other
      groups. A group of over 10,000 rows is profiled on a sample of that size.
    config:
      enabled: *partition
      meta:
        multiplies_rows: true
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, column_name]}}
    columns:
      - name: cluster_id
        description: The row of `clusters`.
      - name: column_name
        description: The column's name, as the file spells it.
      - name: is_feature
        description: Whether the column is a feature of the fit.
      - name: kind
        description: "`number`, `date` or `category`."
      - name: level
        description: >
          For a categorical column, the value whose fraction in the group most exceeds that in the other groups.
      - name: n_known
        description: The number of the group's rows that have a value. It is 0 for the id column, which is not compared.
      - name: mean
        description: >
          The group's mean. For a date it is in days since 1970, and for a category it is the fraction of `level`.
      - name: rest_mean
        description: The mean over all other groups.
      - name: difference
        description: >
          `mean` minus `rest_mean`, in standard deviations of the whole column. A level that occurs in under 5% of the
          rows uses about the standard deviation of a level that occurs in 5%.
      - name: rank
        description: The column's rank by absolute `difference` within the group, from 1.
  - name: silhouettes
    description: >
      One row per sampled member of the first scope's selected fit. It has all members up to 1,000 (`pair_rows` if
      `indices` has `silhouette`), and otherwise a sample stratified by group.
    config:
      enabled: *partition
      meta: {multiplies_rows: true}
    data_tests:
      - primary_key: {arguments: {columns: [point_id]}}
    columns:
      - *fit_id
      - *point_id
      - name: cluster_id
        description: The row's group in that fit.
      - name: nearest_cluster_id
        description: The other group with the smallest mean distance to the row.
      - name: silhouette
        description: >
          The silhouette coefficient, from -1 (nearer to the other group) to 1 (much nearer to its own group).
      - name: weight
        description: The number of rows that this sampled row represents.
