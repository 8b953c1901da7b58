models:
  - name: stars
    description: One row per ingested source that passes `where`. Other cuts are flag columns, so no star is dropped.
    config:
      enabled: "{{ var('has_stars') }}"
    data_tests:
      - primary_key: {arguments: {columns: [source_id]}}
    columns:
      - name: source_id
        description: Gaia's id, unique within a release. If the file has no id, a negative hash of the astrometry.
      - name: designation
        description: The id as a string, which spreadsheets and BI tools do not round.
      - name: release
        description: >-
          DR1, DR2, EDR3, DR3 or DR4; SIM for simulated stars; null unless the files or the setting specify it.
      - name: epoch_year
        description: The Julian year that the position refers to.
      - name: ra_deg
        description: "{{ doc('star_ra_deg') }}"
      - name: dec_deg
        description: "{{ doc('star_dec_deg') }}"
      - name: parallax_mas
        description: "{{ doc('star_parallax_mas') }}"
      - name: parallax_error_mas
        description: "{{ doc('star_parallax_error_mas') }}"
      - name: pmra_mas_yr
        description: "{{ doc('star_pmra_mas_yr') }}"
      - name: pmra_error_mas_yr
        description: "{{ doc('star_pmra_error_mas_yr') }}"
      - name: pmdec_mas_yr
        description: "{{ doc('star_pmdec_mas_yr') }}"
      - name: pmdec_error_mas_yr
        description: "{{ doc('star_pmdec_error_mas_yr') }}"
      - name: parallax_pmra_corr
        description: "{{ doc('star_parallax_pmra_corr') }}"
      - name: parallax_pmdec_corr
        description: "{{ doc('star_parallax_pmdec_corr') }}"
      - name: pmra_pmdec_corr
        description: "{{ doc('star_pmra_pmdec_corr') }}"
      - name: g_mag
        description: "{{ doc('star_g_mag') }}"
      - name: bp_rp_mag
        description: "{{ doc('star_bp_rp_mag') }}"
      - name: ruwe
        description: "{{ doc('star_ruwe') }}"
      - name: radial_velocity_km_s
        description: "{{ doc('star_radial_velocity_km_s') }}"
      - name: radial_velocity_error_km_s
        description: "{{ doc('star_radial_velocity_error_km_s') }}"
      - name: nu_eff_per_um
        description: The effective wavenumber that a five-parameter solution used, from EDR3 on.
      - name: pseudocolour_per_um
        description: The effective wavenumber that a six-parameter solution fitted, from EDR3 on.
      - name: astrometric_params_solved
        description: 3, 31 or 95, for a solution of two, five or six parameters.
      - name: excess_noise_mas
        description: The scatter about the astrometric solution that the observations' errors do not explain.
      - name: tentative_parallax_bias_mas
        description: The star's parallax zero point in DR4. It is not subtracted from parallax_mas.
      - name: tycho2_id
        description: The star's Tycho-2 id, in TGAS.
      - name: l_deg
        description: "{{ doc('star_l_deg') }}"
      - name: b_deg
        description: "{{ doc('star_b_deg') }}"
      - name: distance_pc
        description: 1000 / parallax_mas, for a positive parallax. No zero point is subtracted, in any release.
      - name: x_pc
        description: Equatorial, not Galactic. Position towards right ascension 0, declination 0, from the Sun.
      - name: y_pc
        description: Equatorial, not Galactic. Position towards right ascension 90, declination 0, from the Sun.
      - name: z_pc
        description: Equatorial, not Galactic. Position towards the north celestial pole, from the Sun.
      - name: v_ra_km_s
        description: Transverse velocity in right ascension.
      - name: v_dec_km_s
        description: Transverse velocity in declination.
      - name: is_possible
        description: >-
          False if the position is missing, or an astrometric value is out of range. No branch uses such a row.
      - name: has_astrometry
        description: Whether the parallax and both proper motions are non-null. Two-parameter solutions lack them.
      - name: has_positive_parallax
        description: Whether the parallax is above zero.
      - name: has_precise_parallax
        description: Whether the relative parallax error is below `max_parallax_error`, or the error is null.
