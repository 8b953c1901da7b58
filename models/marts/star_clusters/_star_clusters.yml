models:
  - name: star_clusters
    description: One row per detected star cluster. Values are computed from the members with probability 0.5 or more.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id]}}
    columns:
      - name: cluster_id
        description: 1-based, in order of decreasing significance. The same data and settings give the same ids.
      - name: name
        description: >-
          The cluster's common, Messier, NGC or IC name; otherwise the catalogue's name; otherwise SH and the position, as
          in SH J034636+2410. Unique within the study.
      - name: catalogue_name
        description: The name of the matching entry of the catalogue. Null if there is none, or no catalogue.
      - name: other_names
        description: The cluster's other designations in OpenNGC and in the catalogue, separated by commas.
      - name: is_new
        description: Whether the cluster matches no entry of the catalogue or of OpenNGC. Null with no catalogue.
      - name: nearest_catalogue_name
        description: For a new cluster, the catalogue's entry that is nearest on the sky. Otherwise null.
      - name: nearest_catalogue_separation_deg
        description: The angle between a new cluster and that entry.
      - name: cluster_class
        description: >-
          A compact cluster has 10 members or more, half of them within 6 pc or 0.05 degrees. Any other is a loose
          group.
      - name: parent_id
        description: >-
          The id shared by the clusters of one association, whose positions and space velocities are similar. Null for a
          cluster in none.
      - name: flags
        description: >-
          Comma-separated flags, or empty. The search sets blended, cut_by_edge, unknown_release, missing_parallax_bias,
          suspect_astrometry and suspect_field. The fit sets no_colours, too_few_stars, off_grid, suspect_fit and
          suspect_sequence. suspect_fit marks unreliable fitted values, and any other flag with the prefix suspect_ a
          possible false positive.
      - name: n_members
        description: The number of stars with probability 0.5 or more, excluding the tails.
      - name: n_tail_members
        description: The number of tail stars with probability 0.5 or more. All other columns exclude them.
      - name: significance
        description: >-
          The square root of twice the log likelihood ratio of the cluster against the field, minus the priors' penalty.
          Null with cluster_column.
      - name: false_alarm_probability
        description: >-
          The probability that the cluster is a chance concentration of field stars, given its significance and its own
          field. Its sum over any selection is the expected number of false alarms. Null with `cluster_column`.
      - name: ra_deg
        description: Right ascension of the members' mean direction (ICRS).
      - name: dec_deg
        description: Declination of the members' mean direction (ICRS).
      - name: centre_error_deg
        description: Standard error of the centre along each axis.
      - name: l_deg
        description: Galactic longitude of the centre.
      - name: b_deg
        description: Galactic latitude of the centre.
      - name: pmra_mas_yr
        description: Weighted mean proper motion towards the east at the centre.
      - name: pmra_error_mas_yr
        description: Standard error of pmra_mas_yr, including the release's systematic floor.
      - name: pmdec_mas_yr
        description: Weighted mean proper motion towards the north at the centre.
      - name: pmdec_error_mas_yr
        description: Standard error of pmdec_mas_yr, including the release's systematic floor.
      - name: parallax_mas
        description: Weighted mean of the parallaxes as measured.
      - name: parallax_error_mas
        description: Standard error of parallax_mas, including the release's systematic floor.
      - name: parallax_zero_point_mas
        description: >-
          The offset subtracted to compute distances, which is the members' weighted mean or the setting's value.
      - name: parallax_distance_pc
        description: 1000 / (parallax_mas - parallax_zero_point_mas). Null if the corrected parallax is not positive.
      - name: distance_pc
        description: The joint distance estimate from parallax and photometry. With no fit, the parallax distance.
      - name: distance_error_pc
        description: >-
          Half the width of the distance's central 68% interval. With no fit, the first-order error from the parallax.
      - name: half_radius_deg
        description: The angular radius that contains half of the members.
      - name: half_radius_pc
        description: half_radius_deg, converted to pc at the cluster's distance.
      - name: radius_deg
        description: The angular radius that contains 90% of the members.
      - name: radius_pc
        description: radius_deg, converted to pc at the cluster's distance.
      - name: core_radius_deg
        description: >-
          The core radius of King's profile, as the geometric mean of the two semi-axes. Null with fewer than 20
          members.
      - name: core_radius_pc
        description: core_radius_deg, converted to pc at the cluster's distance.
      - name: core_radius_low_pc
        description: The lower bound of the 68% interval of core_radius_pc.
      - name: core_radius_high_pc
        description: The upper bound of the 68% interval of core_radius_pc.
      - name: tidal_radius_deg
        description: >-
          The radius at which King's profile reaches zero. It depends on the prior if the members stop short of it.
      - name: tidal_radius_pc
        description: tidal_radius_deg, converted to pc at the cluster's distance.
      - name: tidal_radius_low_pc
        description: The lower bound of the 68% interval of tidal_radius_pc.
      - name: tidal_radius_high_pc
        description: The upper bound of the 68% interval of tidal_radius_pc.
      - name: ellipticity
        description: 1 minus the ratio of the minor to the major axis of King's profile.
      - name: ellipticity_low
        description: The 16th percentile of ellipticity.
      - name: ellipticity_high
        description: The 84th percentile of ellipticity.
      - name: position_angle_deg
        description: The direction of the major axis, east of north, from 0 to 180.
      - name: king_ra_deg
        description: >-
          Right ascension of the centre of King's profile. Unlike ra_deg, it is not displaced by an edge that cuts the
          cluster.
      - name: king_dec_deg
        description: Declination of the centre of King's profile.
      - name: mass_segregation_ratio
        description: >-
          The length of the minimum spanning tree of ten random members over that of the ten brightest. Above 1, the
          massive stars are more concentrated. Null if fewer than 30 members have a G.
      - name: mass_segregation_ratio_low
        description: The 16th percentile of mass_segregation_ratio.
      - name: mass_segregation_ratio_high
        description: The 84th percentile of mass_segregation_ratio.
      - name: velocity_dispersion_km_s
        description: >-
          Dispersion along one axis on the sky, corrected for errors, depth and perspective. Null with no distance, with
          fewer than six members, or if the errors do not resolve it.
      - name: velocity_dispersion_low_km_s
        description: The lower bound of the 68% interval of velocity_dispersion_km_s, or 0 if it is not resolved.
      - name: velocity_dispersion_high_km_s
        description: The upper bound of that interval, or the 84% upper limit if the dispersion is not resolved.
      - name: velocity_dispersion_error_km_s
        description: Half the width of the 68% interval of velocity_dispersion_km_s. Null if that is null.
      - name: virial_ratio
        description: >-
          Kinetic over potential energy, which is 0.5 in equilibrium. Binary orbits, field stars and missing members
          raise it. Null with no mass or no resolved dispersion.
      - name: virial_ratio_low
        description: The lower bound of the 68% interval of virial_ratio.
      - name: virial_ratio_high
        description: The upper bound of the 68% interval of virial_ratio.
      - name: relaxation_time_myr
        description: Spitzer's half-mass relaxation time. Null with no mass.
      - name: radial_velocity_km_s
        description: The members' median radial velocity. Null if no member has one.
      - name: radial_velocity_error_km_s
        description: Standard error of radial_velocity_km_s.
      - name: n_radial_velocities
        description: The number of members with a radial velocity.
      - name: log_age
        description: >-
          Log10 of the age in years, from the fitted isochrone. Null with no fit, in which case flags gives the reason.
      - name: log_age_low
        description: The 16th percentile of log_age.
      - name: log_age_high
        description: The 84th percentile of log_age.
      - name: extinction_v_mag
        description: The members' mean extinction, as A_0 of ESA's law, which is about A_V.
      - name: extinction_v_low_mag
        description: The 16th percentile of extinction_v_mag.
      - name: extinction_v_high_mag
        description: The 84th percentile of extinction_v_mag.
      - name: distance_modulus_mag
        description: The true distance modulus, corrected for extinction, from parallax and photometry jointly.
      - name: distance_modulus_low_mag
        description: The 16th percentile of distance_modulus_mag.
      - name: distance_modulus_high_mag
        description: The 84th percentile of distance_modulus_mag.
      - name: metallicity_dex
        description: The isochrone's [M/H]. Colours constrain it weakly, so it depends strongly on the prior.
      - name: metallicity_low_dex
        description: The 16th percentile of metallicity_dex.
      - name: metallicity_high_dex
        description: The 84th percentile of metallicity_dex.
      - name: binary_fraction
        description: The fraction of the stars that have an unresolved companion, of any mass ratio.
      - name: binary_fraction_low
        description: The 16th percentile of binary_fraction.
      - name: binary_fraction_high
        description: The 84th percentile of binary_fraction.
      - name: mass_function_slope
        description: The exponent in dN/dm ~ m^-slope above 0.5 solar masses. Salpeter's is 2.35.
      - name: mass_function_slope_low
        description: The 16th percentile of mass_function_slope.
      - name: mass_function_slope_high
        description: The 84th percentile of mass_function_slope.
      - name: differential_extinction_mag
        description: The standard deviation of A_V among the members.
      - name: differential_extinction_low_mag
        description: The 16th percentile of differential_extinction_mag.
      - name: differential_extinction_high_mag
        description: The 84th percentile of differential_extinction_mag.
      - name: n_blue_stragglers
        description: The number of members whose stellar_class is blue straggler. Null with no fit.
      - name: suspect_fit_reason
        description: The comma-separated reasons for the flag suspect_fit. Null without that flag.
      - name: mass_msun
        description: >-
          Total mass of the stars and their companions down to 0.08 solar masses, including those too faint to observe
          and excluding stellar remnants.
      - name: mass_low_msun
        description: The 16th percentile of mass_msun.
      - name: mass_high_msun
        description: The 84th percentile of mass_msun.
      - name: observed_mass_msun
        description: The sum of the members' mass_msun, with no companions and no extrapolation.
      - name: observed_mass_low_msun
        description: The 16th percentile of observed_mass_msun.
      - name: observed_mass_high_msun
        description: The 84th percentile of observed_mass_msun.
      - name: mean_stellar_mass_msun
        description: mass_msun over the number of stars, observed or not. A binary counts as one star.
      - name: completeness_mass_msun
        description: The stellar mass above which the members are taken to be complete. Below it, mass_msun is extrapolated.
      - name: sequence_probability
        description: >-
          The probability that the members' magnitudes and colours are those of one population, and not of field stars.
      - name: jacobi_radius_pc
        description: >-
          The largest radius within which the cluster's gravity exceeds the Galactic tidal force. Null if there is none.
      - name: jacobi_mass_msun
        description: The mass within the Jacobi radius.
      - name: is_bound
        description: >-
          Whether the mass within the Jacobi radius is 40 solar masses or more, and the dispersion is not far above the
          virial one. Null with no fit.
      - name: object_type
        description: >-
          A moving group if it is not bound; otherwise a globular cluster or an open cluster. Null with no fit.
      - name: galactocentric_radius_kpc
        description: The distance from the Galactic centre, which is 8 kpc from the Sun.
      - name: pericentre_kpc
        description: >-
          The orbit's minimum distance from the Galactic centre, in galpy's MWPotential2014. Null with no radial
          velocity, or if the cluster is not bound to the Galaxy.
      - name: pericentre_low_kpc
        description: The lower bound of the 68% interval of pericentre_kpc.
      - name: pericentre_high_kpc
        description: The upper bound of the 68% interval of pericentre_kpc.
      - name: apocentre_kpc
        description: The orbit's maximum distance from the Galactic centre.
      - name: apocentre_low_kpc
        description: The lower bound of the 68% interval of apocentre_kpc.
      - name: apocentre_high_kpc
        description: The upper bound of the 68% interval of apocentre_kpc.
      - name: eccentricity
        description: (apocentre_kpc - pericentre_kpc) / (apocentre_kpc + pericentre_kpc).
      - name: eccentricity_low
        description: The lower bound of the 68% interval of eccentricity.
      - name: eccentricity_high
        description: The upper bound of the 68% interval of eccentricity.
      - name: z_max_kpc
        description: The orbit's maximum distance from the Galactic plane.
      - name: z_max_low_kpc
        description: The lower bound of the 68% interval of z_max_kpc.
      - name: z_max_high_kpc
        description: The upper bound of the 68% interval of z_max_kpc.
      - name: galactic_x_pc
        description: Position from the Sun towards the Galactic centre, at distance_pc.
      - name: galactic_x_error_pc
        description: Standard error of galactic_x_pc.
      - name: galactic_y_pc
        description: Position from the Sun towards Galactic rotation, at distance_pc.
      - name: galactic_y_error_pc
        description: Standard error of galactic_y_pc.
      - name: galactic_z_pc
        description: Position from the Sun towards the north Galactic pole, at distance_pc.
      - name: galactic_z_error_pc
        description: Standard error of galactic_z_pc.
      - name: u_km_s
        description: Velocity relative to the Sun towards the Galactic centre. Null with no radial velocity.
      - name: u_error_km_s
        description: Standard error of u_km_s.
      - name: v_km_s
        description: Velocity relative to the Sun towards Galactic rotation. Null with no radial velocity.
      - name: v_error_km_s
        description: Standard error of v_km_s.
      - name: w_km_s
        description: Velocity relative to the Sun towards the north Galactic pole. Null with no radial velocity.
      - name: w_error_km_s
        description: Standard error of w_km_s.
  - name: star_cluster_members
    description: >-
      One row per cluster and star with probability 0.1 or more. Join the raw dataset on source_id for other columns.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, source_id]}}
    columns:
      - name: cluster_id
        description: The cluster's key in star_clusters.
      - name: name
        description: The cluster's name.
      - name: source_id
        description: The star's key in stars and in the raw dataset.
      - name: designation
        description: The id as a string.
      - name: probability
        description: >-
          The membership probability. A star's probabilities sum to at most 1. With cluster_column, each is 1.
      - name: is_tail
        description: Whether the star is in the cluster's tidal tails, and not in its main body.
      - name: offset_deg
        description: The angular separation from the cluster's centre.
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
      - name: l_deg
        description: "{{ doc('star_l_deg') }}"
      - name: b_deg
        description: "{{ doc('star_b_deg') }}"
      - name: mass_msun
        description: >-
          The initial mass of the star, or of a binary's primary, from the cluster's isochrone. Null if is_off_sequence.
      - name: is_off_sequence
        description: >-
          Whether the star lies far from the isochrone and its binary sequence, as white dwarfs, blue stragglers and
          field stars do. This does not affect membership. Null with no colour or no fit.
      - name: binary_probability
        description: The probability that the star is an unresolved binary. Null with no colour or no fit.
      - name: stellar_class
        description: >-
          One of main sequence, subgiant, giant, horizontal branch, blue straggler, white dwarf and other. Null with no colour or
          no fit.
      - name: absolute_g_mag
        description: G, corrected for the cluster's distance modulus and extinction. Null with no fit.
      - name: intrinsic_bp_rp_mag
        description: BP-RP, corrected for the cluster's reddening. Null with no colour or no fit.
      - name: is_off_velocity
        description: >-
          Whether the star's radial velocity is an outlier in the cluster. This does not affect membership. Null if the
          star has no radial velocity, or the cluster has fewer than three.
      - name: distance_pc
        description: 1000 / (parallax_mas - the cluster's zero point). Null if the corrected parallax is not positive.
      - name: distance_error_pc
        description: First-order standard error of distance_pc. It is inaccurate above 20% of the distance.
      - name: galactic_x_pc
        description: Position from the Sun towards the Galactic centre, at distance_pc.
      - name: galactic_x_error_pc
        description: Standard error of galactic_x_pc.
      - name: galactic_y_pc
        description: Position from the Sun towards Galactic rotation, at distance_pc.
      - name: galactic_y_error_pc
        description: Standard error of galactic_y_pc.
      - name: galactic_z_pc
        description: Position from the Sun towards the north Galactic pole, at distance_pc.
      - name: galactic_z_error_pc
        description: Standard error of galactic_z_pc.
      - name: u_km_s
        description: Velocity relative to the Sun towards the Galactic centre. Null with no radial velocity.
      - name: u_error_km_s
        description: Standard error of u_km_s.
      - name: v_km_s
        description: Velocity relative to the Sun towards Galactic rotation. Null with no radial velocity.
      - name: v_error_km_s
        description: Standard error of v_km_s.
      - name: w_km_s
        description: Velocity relative to the Sun towards the north Galactic pole. Null with no radial velocity.
      - name: w_error_km_s
        description: Standard error of w_km_s.

unit_tests:
  - name: mass_and_kinematics_set_the_type_and_no_fit_keeps_parallax_distance
    description: >-
      At 1,000 pc the half radius is 10 pc, and 0.2 mas/yr is 0.948 km/s. 3,000 solar masses then have the virial ratio
      9.75 * 0.948^2 * 10 / (2 * 0.004301 * 3000) = 3.4. Clusters 3 and 6 have five times that dispersion, and cluster 7
      has only an upper limit. Cluster 8 is cluster 2 moving at 190 km/s. The blue straggler of cluster 2 with a
      probability of 0.4 is not a member.
    model: star_clusters
    config: &check {tags: [starhouse_check]}
    given:
      - input: ref('int_search__named_clusters')
        format: sql
        rows: |
          select
              id as cluster_id, '' as name, if(id = 1, 'blended', '') as flags,
              '' as catalogue_name, '' as other_names, true as is_new,
              50 as n_members, 500d as distance_pc, 7d as distance_error_pc, degrees(0.01d) as half_radius_deg,
              1d as radius_deg, 0.2d as dispersion_mas_yr,
              0d as ra_deg, 0d as dec_deg, 96.3d as l_deg, -60.2d as b_deg, 0d as centre_error_deg,
              if(id = 8, 40d, 0d) as pmra_mas_yr, 0d as pmdec_mas_yr, 0d as pmra_error_mas_yr, 0d as pmdec_error_mas_yr,
              0d as radial_velocity_km_s, 0d as radial_velocity_error_km_s
          from range(1, 9)
      - {input: ref('int_search__associations'), format: sql, rows: "select 2 as cluster_id, 1 as parent_id"}
      - {input: ref('int_structure__orbits'), format: sql, rows: "select 2 as cluster_id, 0.1d as eccentricity"}
      - input: ref('int_search__members')
        format: sql
        rows: select 2 as cluster_id, id as source_id, 0.4d + id / 5 as probability, false as is_tail from range(3)
      - input: ref('int_structure__star_properties')
        format: sql
        rows: select 2 as cluster_id, id as source_id, if(id < 2, 'blue straggler', 'giant') as stellar_class from range(3)
      - input: ref('int_structure__fits')
        format: sql
        rows: |
          select
              id as cluster_id, if(id = 7, null, if(id in (3, 6), 1d, 0.2d)) as dispersion_mas_yr,
              coalesce(0.9 * dispersion_mas_yr, 0) as dispersion_low_mas_yr,
              coalesce(1.1 * dispersion_mas_yr, 5) as dispersion_high_mas_yr,
              1d as core_radius_deg, 1d as core_radius_low_deg, 1d as core_radius_high_deg,
              1d as tidal_radius_deg, 1d as tidal_radius_low_deg, 1d as tidal_radius_high_deg,
              0 as king_amplitude_per_deg2, 0 as background_per_deg2, 0 as footprint_entries_deg,
              0 as footprint_exits_deg, 0 as boundary_source_ids
          from range(1, 9)
      - input: ref('int_populations__fits')
        format: sql
        rows: |
          select
              *, distance_modulus_mag as distance_modulus_low_mag, distance_modulus_mag as distance_modulus_high_mag,
              mass_msun as mass_low_msun, mass_msun as mass_high_msun, 0.5d as mean_stellar_mass_msun,
              cluster_id = 7 as is_suspect_fit,
              0 as source_ids, 0 as star_masses_msun, 0 as are_off_sequence, 0 as binary_probabilities,
              0 as stellar_classes, 0 as absolute_g_mags, 0 as intrinsic_bp_rp_mags, 0 as isochrone_g_mag,
              0 as isochrone_bp_rp_mag, 0 as isochrone_absolute_g_mag, 0 as isochrone_intrinsic_bp_rp_mag,
              0 as isochrone_mass_msun, 0 as isochrone_phase, 0 as posterior_draws
          from values
              (1, 'no_colours', null, null, null, null, null, null),
              (2, null, 10d, 9.9d, -0.3d, 3000d, 3000d, 0.9d),
              (3, null, 10d, 10.1d, -1.5d, 3000d, 3000d, 0.9d),
              (4, null, 10d, 9.3d, 0d, 90000d, 90000d, 0.9d),
              (5, null, 10d, 8d, 0d, 200d, 39d, 0.01d),
              (6, null, 10d, 8d, 0d, 3000d, 3000d, 0.9d),
              (7, null, 10d, 8d, 0d, 3000d, 3000d, 0.9d),
              (8, null, 10d, 9.9d, -0.3d, 3000d, 3000d, 0.9d)
              as given (
                  cluster_id, flag, distance_modulus_mag, log_age, metallicity_dex, mass_msun, jacobi_mass_msun,
                  sequence_probability
              )
    expect:
      format: sql
      rows: |
        select actual.*
        from values
            (1, null, null, 500, 'blended,no_colours', null, null),
            (2, 'open cluster', true, 1000, '', 3.4, 1),
            (3, 'globular cluster', true, 1000, '', 84.9, 0),
            (4, 'globular cluster', true, 1000, '', 0.1, 0),
            (5, 'moving group', false, 1000, 'suspect_sequence', 50.9, 0),
            (6, 'moving group', false, 1000, '', 84.9, 0),
            (7, 'open cluster', true, 1000, 'suspect_fit', null, 0),
            (8, 'globular cluster', true, 1000, '', 3.4, 0)
            as expected (cluster_id, object_type, is_bound, distance_pc, flags, virial_ratio, n_blue_stragglers)
        left join dbt_internal_unit_test_actual as actual
            on expected.cluster_id = actual.cluster_id and expected.object_type <=> actual.object_type
            and expected.is_bound <=> actual.is_bound and expected.distance_pc = actual.distance_pc
            and expected.flags = actual.flags and expected.virial_ratio <=> round(actual.virial_ratio, 1)
            and expected.n_blue_stragglers <=> actual.n_blue_stragglers

  - name: radial_velocity_is_compared_along_each_members_line_of_sight
    description: >-
      The cluster recedes at 40 km/s and, at its fitted distance of 50 pc, moves east at 47.4 km/s. A member 30 degrees
      to its east therefore has a radial velocity of 58.3 km/s.
    model: star_cluster_members
    config: *check
    given:
      - input: ref('int_search__clusters')
        format: sql
        rows: |
          select
              1 as cluster_id, 0d as ra_deg, 0d as dec_deg, 200d as pmra_mas_yr, 0d as pmdec_mas_yr, 70d as distance_pc,
              40d as radial_velocity_km_s, 0.1d as radial_velocity_error_km_s, 9 as n_radial_velocities,
              1.3d as dispersion_mas_yr, -0.5d as parallax_zero_point_mas
      - input: ref('int_populations__fits')
        format: sql
        rows: select 1 as cluster_id, 5 * log10(5) as distance_modulus_mag
      - input: ref('int_structure__star_properties')
        format: sql
        rows: select 1 as cluster_id, 2 as source_id, 0.5d as mass_msun
      - input: ref('int_search__named_members')
        format: sql
        rows: |
          select
              *, 1 as cluster_id, 0d as dec_deg, 1d as radial_velocity_error_km_s, 0d as parallax_error_mas,
              0d as pmra_mas_yr, 0d as pmdec_mas_yr, 0d as pmra_error_mas_yr, 0d as pmdec_error_mas_yr,
              0d as parallax_pmra_corr, 0d as parallax_pmdec_corr, 0d as pmra_pmdec_corr
          from values (1, 30d, 58d, 19.5d), (2, 30d, 40d, 19.5d), (3, 0d, null, -0.5d)
              as given (source_id, ra_deg, radial_velocity_km_s, parallax_mas)
    expect:
      rows:
        - {source_id: 1, is_off_velocity: false, mass_msun: null, distance_pc: 50}
        - {source_id: 2, is_off_velocity: true, mass_msun: 0.5, distance_pc: 50}
        - {source_id: 3, is_off_velocity: null, mass_msun: null, distance_pc: null}
