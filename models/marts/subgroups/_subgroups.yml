models:
  - name: subclusters
    description: >
      One row per group found within a compact group of `clusters`. A `centre_` column for each feature gives the
      group's mean in the feature's original unit.
    config:
      enabled: &second_level "{{ 'partition' in var('steps') and var('second_level') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, subcluster_id]}}
    columns:
      - &scope_id
        name: scope_id
        description: The second-level scope, as in `scopes`, `fits` and `best_k`.
      - &cluster_id
        name: cluster_id
        description: The parent group, as in `clusters`.
      - &subcluster_id
        name: subcluster_id
        description: The group within its parent, or -1 for noise. A parent with no structure has the single group 0.
      - name: algorithm
        description: The algorithm of the parent's selected fit.
      - name: n_members
        description: "{{ doc('group_n_members') }}"
      - name: share
        description: The fraction of the parent's members that belong to this group.
      - name: rms_radius
        description: Root-mean-square distance from the centre, in the parent's rescaled units.
      - name: dispersion
        description: The ratio of `rms_radius` to the parent's RMS radius.
      - name: mean_probability
        description: "{{ doc('group_mean_probability') }}"
  - name: subcluster_members
    description: One row per member of a compact group of `clusters`.
    config:
      enabled: *second_level
    data_tests:
      - primary_key: {arguments: {columns: [point_id]}}
    columns:
      - *scope_id
      - name: point_id
        description: "{{ doc('point_id') }}"
      - *cluster_id
      - *subcluster_id
      - name: probability
        description: "{{ doc('group_probability') }}"
      - name: is_member
        description: "{{ doc('is_member') }}"
      - name: label
        description: "{{ doc('known_label') }}"
      - name: designation
        description: "{{ doc('point_designation') }}"
