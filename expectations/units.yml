# Validates the one row of `int_quality__unit_evidence`, to catch a unit that the file does not declare.
expectations:
  - type: expect_column_max_to_be_between
    description: >-
      the parallaxes are probably in arcseconds, since most stars would move faster than 3,000 km/s;
      declare the unit, as in the column name `parallax [arcsec]`
    kwargs: {column: fast_star_fraction, max_value: 0.5}
  - type: expect_column_max_to_be_between
    description: >-
      the parallaxes are probably in arcseconds, since almost all are below 0.01 mas;
      declare the unit, as in the column name `parallax [arcsec]`
    kwargs: {column: small_parallax_fraction, max_value: 0.9}
  - type: expect_column_max_to_be_between
    description: >-
      the parallaxes are probably in arcseconds, since most errors are below 0.001 mas;
      declare the unit, as in the column names `parallax [arcsec]` and `parallax_error [arcsec]`
    kwargs: {column: small_error_fraction, max_value: 0.5}
  - type: expect_column_max_to_be_between
    description: >-
      the positions are probably in radians, since only then do most match the positions that their ids encode;
      declare the unit, as in the column names `ra [rad]` and `dec [rad]`
    kwargs: {column: radian_id_fraction, max_value: 0.5}
  # The real sky has about 3,000 Gaia sources per square degree near ra = dec = 0.
  - type: expect_column_max_to_be_between
    description: >-
      the positions are probably in radians, since there are over 100,000 stars per square degree near ra = dec = 0;
      declare the unit, as in the column names `ra [rad]` and `dec [rad]`
    kwargs: {column: stars_per_square_deg, max_value: 100000}
  - type: expect_column_max_to_be_between
    description: >-
      the positions are probably in radians, since ra spans almost exactly 2 pi and dec stays within pi / 2;
      declare the unit, as in the column names `ra [rad]` and `dec [rad]`
    kwargs: {column: radian_range_fraction, max_value: 0.98}
