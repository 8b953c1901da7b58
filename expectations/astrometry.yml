# Validates the rows of `stars` that have `is_possible` and `has_astrometry`.
expectations:
  - type: expect_column_values_to_be_between
    description: parallaxes should be in mas, and none is above Proxima Centauri's
    severity: warning
    kwargs: {column: parallax_mas, max_value: 800}
  - type: expect_column_values_to_be_between
    description: G magnitudes should be within Gaia's range
    severity: warning
    kwargs: {column: g_mag, min_value: -2, max_value: 25}
  - type: expect_column_values_to_be_between
    description: every star that passes must have a Galactic latitude between -90 and 90 degrees
    kwargs: {column: b_deg, min_value: -90, max_value: 90}
