# The second level applies the first level's macros and functions to one scope for each compact group. It depends on the
# first level's result, and dbt evaluates a model once, so each step needs a second model.
models:
  - name: int_subgroups__rows
    description: >
      One row per member of a compact group, with its features in their original units. Each group is a scope.
    config:
      enabled: &second_level "{{ 'partition' in var('steps') and var('second_level') }}"
  - name: int_subgroups__feature_scales
    description: The second-level equivalent of `int_partition__feature_scales`.
    config:
      enabled: "{{ 'partition' in var('steps') and var('second_level') and var('scaling') != ['auto'] }}"
  - name: int_subgroups__treatments
    description: >
      The second-level equivalent of `int_partition__treatments`. No scope has more dimensions than the first level.
    config:
      enabled: &auto_scaling "{{ 'partition' in var('steps') and var('second_level') and var('scaling') == ['auto'] }}"
      meta:
        settings_of: int_partition__treatments
  - name: int_subgroups__preprocessed_rows
    description: The second-level equivalent of `int_partition__preprocessed_rows`.
    config:
      materialized: transient
      enabled: *auto_scaling
  - name: int_subgroups__points
    description: The second-level equivalent of `int_partition__points`, rescaled within each group.
    config:
      enabled: *second_level
  - name: int_subgroups__models
    description: The second-level equivalent of `int_partition__models`.
    config:
      enabled: *second_level
      meta:
        settings_of: int_partition__models
  - name: int_subgroups__fit_assignments
    description: The second-level equivalent of `int_partition__fit_assignments`.
    config:
      materialized: transient
      enabled: *second_level
      meta:
        settings_of: int_partition__fit_assignments
  - name: int_subgroups__moments
    description: The second-level equivalent of `int_partition__moments`.
    config:
      enabled: *second_level
      meta: {multiplies_rows: true}
  - name: int_subgroups__separation_scores
    description: The second-level equivalent of `int_partition__separation_scores`.
    config:
      enabled: *second_level
      meta:
        settings_of: int_partition__separation_scores
  - name: int_subgroups__validity_indices
    description: The second level's rows of `validity_indices`.
    config:
      enabled: *second_level
      meta:
        multiplies_rows: true
  - name: int_subgroups__best_k
    description: The second level's rows of `best_k`.
    config:
      enabled: *second_level
  - name: int_subgroups__selected_assignments
    description: The points of each second-level scope, labelled by its selected fit only.
    config:
      materialized: transient
      enabled: *second_level
  - name: int_subgroups__contingency
    description: The second-level equivalent of `int_partition__contingency`.
    config:
      enabled: &labelled "{{ 'partition' in var('steps') and var('second_level') and (var('label_column') or var('evidence')) is not none }}"
      meta: {multiplies_rows: true}
  - name: int_subgroups__label_matching
    description: The second-level equivalent of `int_partition__label_matching`.
    config:
      materialized: transient
      enabled: *labelled
  - name: int_subgroups__external_indices
    description: The second level's rows of `external_indices`.
    config:
      enabled: *labelled
