# Validates the rows of the first scope that pass the cuts. The columns are point_id, label, and the features x0, x1, ...
# `largest_feature` is the maximum absolute value of a row's features.
expectations:
  - type: expect_column_values_to_not_be_null
    description: every row must have an id
    kwargs: {column: point_id}
  - type: expect_column_values_to_be_unique
    description: ids must be unique, so id_column must name a column that is
    kwargs: {column: point_id}
  - type: expect_column_values_to_be_between
    description: features must be small enough to square
    kwargs: {column: largest_feature, max_value: 1.0e+150}
