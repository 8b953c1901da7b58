models:
  - name: int_structure__members
    description: One row per cluster and listed star outside the tails, with the cluster's parallax and radial velocity.
    config: &transient
      materialized: transient
      enabled: &search "{{ 'search' in var('steps') }}"
  - name: int_structure__fits
    description: >-
      One row per cluster, with its King profile, proper-motion dispersion and mass segregation, in angular units. Array
      columns hold the footprint: the stars on its boundary, and the distances at which equally spaced rays from the
      profile's centre enter and leave it.
    config:
      enabled: *search
      meta:
        settings: [seed]
  - name: int_structure__phase_space
    description: One row per cluster that has a distance and a radial velocity, with its position and motion.
    config: *transient
  - name: int_structure__orbits
    description: One row per row of int_structure__phase_space, with its orbital elements.
    config: *transient
  - name: int_structure__star_properties
    description: One row per cluster with an isochrone fit and listed star with a G, with the fit's per-star results.
    config:
      materialized: ephemeral
      enabled: *search
