models:
  - name: cluster_isochrones
    description: >-
      One row per cluster with a fit and point of its best isochrone.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, point_index]}}
    columns:
      - name: cluster_id
        description: The cluster's key in star_clusters.
      - name: name
        description: The cluster's name.
      - name: point_index
        description: 0-based, in order of increasing initial mass. Join the points in this order to draw the curve.
      - name: mass_msun
        description: The initial mass of a single star at this point.
      - name: phase
        description: The evolutionary phase.
      - name: g_mag
        description: The apparent G at the cluster's distance and extinction.
      - name: bp_rp_mag
        description: The reddened BP-RP.
      - name: absolute_g_mag
        description: The absolute G, without extinction.
      - name: intrinsic_bp_rp_mag
        description: The BP-RP without reddening.
  - name: posterior_draws
    description: >-
      One row per cluster with a fit and equally weighted draw from its posterior, including the systematic errors. The
      draws keep the correlations between the parameters.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, draw_index]}}
    columns:
      - name: cluster_id
        description: The cluster's key in star_clusters.
      - name: name
        description: The cluster's name.
      - name: draw_index
        description: 0-based.
      - name: log_age
        description: Log10 of the age in years.
      - name: extinction_v_mag
        description: The members' mean extinction.
      - name: distance_modulus_mag
        description: The true distance modulus.
      - name: metallicity_dex
        description: The isochrone's [M/H].
      - name: binary_fraction
        description: The fraction of the stars that have an unresolved companion.
      - name: mass_function_slope
        description: The exponent in dN/dm ~ m^-slope above 0.5 solar masses.
      - name: differential_extinction_mag
        description: The standard deviation of A_V among the members.
  - name: mass_functions
    description: >-
      One row per cluster with a fit and bin of 0.1 dex in stellar mass, from its lightest to its heaviest member. A
      binary has the mass of its primary.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, bin_index]}}
    columns:
      - name: cluster_id
        description: The cluster's key in star_clusters.
      - name: name
        description: The cluster's name.
      - name: bin_index
        description: The floor of 10 log10 of the mass in solar masses.
      - name: min_mass_msun
        description: The bin's lower edge, inclusive.
      - name: max_mass_msun
        description: The bin's upper edge, exclusive.
      - name: n_members
        description: The number of members in the bin.
      - name: members_per_dex
        description: dN / dlog10(m), which is proportional to m^(1 - mass_function_slope).
      - name: members_error_per_dex
        description: The Poisson error of members_per_dex. An empty bin has the error of one star.
      - name: is_complete
        description: Whether the whole bin is above the cluster's completeness_mass_msun.
  - name: radial_profiles
    description: >-
      One row per cluster with a King profile and circular ring about the profile's centre, out to its farthest listed
      star. The tails are excluded.
    config:
      enabled: "{{ 'search' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [cluster_id, ring_index]}}
    columns:
      - name: cluster_id
        description: The cluster's key in star_clusters.
      - name: name
        description: The cluster's name.
      - name: ring_index
        description: 0-based, from the centre outwards.
      - name: inner_radius_deg
        description: The ring's inner radius, inclusive.
      - name: outer_radius_deg
        description: The ring's outer radius, exclusive.
      - name: inner_radius_pc
        description: inner_radius_deg, converted to pc at the cluster's distance.
      - name: outer_radius_pc
        description: outer_radius_deg, converted to pc at the cluster's distance.
      - name: n_members
        description: The number of stars in the ring with probability 0.5 or more.
      - name: expected_members
        description: The sum of the probabilities of the ring's stars, without those on the footprint's boundary.
      - name: covered_fraction
        description: >-
          The fraction of the ring's area that is inside the footprint, which is the convex hull of the cluster's stars.
      - name: density_per_deg2
        description: expected_members over the covered area. Null if no area is covered.
      - name: density_error_per_deg2
        description: The Poisson error of density_per_deg2. An empty ring has the error of one star.
      - name: king_density_per_deg2
        description: >-
          The fitted King profile and its uniform background at the ring's middle radius, without the ellipticity.
