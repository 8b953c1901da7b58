# Every unit test defines its inputs as SQL and overrides the settings that it reads, so it passes in any study.
# dbt compares numbers exactly. Where they must be rounded first, `expect` left-joins the expected values to dbt's CTE
# of actual rows, so that an expected row with no match appears as a row of nulls.
unit_tests:
  - name: invalid_stars_are_flagged_and_kept
    model: stars
    config: &check {tags: [starhouse_check]}
    overrides: &settings
      vars: {max_parallax_error: 0.2}
    given: &stars
      - input: ref('stg_stars')
        format: sql
        rows: |
          select
              *, '' as designation, 'DR3' as release, 2016d as epoch_year, '' as tycho2_id, 15d as g_mag,
              1d as bp_rp_mag, 1d as ruwe, 0.1d as pmra_error_mas_yr, 0.1d as pmdec_error_mas_yr,
              0d as parallax_pmra_corr, 0d as parallax_pmdec_corr, 0d as pmra_pmdec_corr,
              0d as radial_velocity_km_s, 1d as radial_velocity_error_km_s, 1.5d as nu_eff_per_um,
              1.5d as pseudocolour_per_um, 31d as astrometric_params_solved, 0d as excess_noise_mas
          from values
              (1, 56.75d, 24.12d, 8d, 0.05d, 20d, -45d),
              (2, 359.99d, -89.5d, 0.5d, 0.1d, -3d, 2d),
              (3, 266.4d, -28.9d, -1d, 0.1d, 1d, 1d),
              (4, 192.9d, 25d, null, null, null, null),
              (5, 10d, 95d, 4d, null, 1d, 1d)
              as given (source_id, ra_deg, dec_deg, parallax_mas, parallax_error_mas, pmra_mas_yr, pmdec_mas_yr)
    expect:
      format: csv
      rows: |
        source_id,distance_pc,is_possible,has_astrometry,has_positive_parallax,has_precise_parallax
        1,125,true,true,true,true
        2,2000,true,true,true,false
        3,,true,true,false,false
        4,,true,false,false,false
        5,,false,true,true,true

  - name: star_positions_and_velocities_match_astropy
    description: The expected values were computed with astropy's SkyCoord and units.
    model: stars
    config: *check
    overrides: *settings
    given: *stars
    expect:
      format: sql
      rows: |
        select actual.*
        from values
            (1, 166.568d, -23.519d, 62.5528d, 95.4089d, 51.0811d, 11.8512d, -26.6651d),
            (2, 303.058d, -27.616d, 17.4531d, -0.0030d, -1999.9238d, -28.4428d, 18.9619d),
            (3, 0.029d, 0.023d, null, null, null, null, null),
            (4, 303.921d, 87.871d, null, null, null, null, null),
            (5, null, null, null, null, null, null, null)
            as expected (source_id, l, b, x, y, z, v_ra, v_dec)
        left join dbt_internal_unit_test_actual as actual
            on expected.source_id = actual.source_id and l <=> round(l_deg, 3) and b <=> round(b_deg, 3)
            and x <=> round(x_pc, 4) and y <=> round(y_pc, 4) and z <=> round(z_pc, 4)
            and v_ra <=> round(v_ra_km_s, 4) and v_dec <=> round(v_dec_km_s, 4)
