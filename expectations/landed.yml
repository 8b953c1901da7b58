# Validates every row of `stars`.
# Rows with out-of-range values are excluded and counted. More than 25% indicates a wrong column or unit, and fails the run.
expectations:
  - type: expect_table_row_count_to_be_between
    description: the dataset must hold a star
    kwargs: {min_value: 1}
  - type: expect_column_values_to_be_between
    description: most right ascensions must lie between 0 and 360 degrees
    kwargs: {column: ra_deg, min_value: 0, max_value: 360, mostly: 0.75}
  - type: expect_column_values_to_be_between
    description: most declinations must lie between -90 and 90 degrees
    kwargs: {column: dec_deg, min_value: -90, max_value: 90, mostly: 0.75}
  - type: expect_column_values_to_be_in_set
    description: most rows must have a position, and astrometry within its possible range
    kwargs: {column: is_possible, value_set: [true], mostly: 0.75}
  - type: expect_column_values_to_be_in_set
    description: no row should have to be set aside for an impossible value
    severity: warning
    kwargs: {column: is_possible, value_set: [true]}
