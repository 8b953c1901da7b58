models:
  - name: int_quality__unit_evidence
    description: One row of statistics that indicate parallaxes in arcseconds or positions in radians, for the suite `units`.
    config:
      materialized: transient
      enabled: "{{ var('has_stars') }}"
  - name: int_quality__stars_gate
    description: One row per expectation of the suites `landed`, `astrometry` and `units`. A critical failure stops the build.
    config:
      enabled: "{{ var('has_stars') }}"
      meta:
        is_gate: true
  - name: int_quality__partition_rows
    description: The rows of `int_partition__rows`, with the column that the suite `partition` checks.
    config:
      materialized: transient
      enabled: &partition "{{ 'partition' in var('steps') }}"
  - name: int_quality__partition_gate
    description: One row per expectation of the suite `partition`. A critical failure stops the build.
    config:
      enabled: *partition
      meta:
        is_gate: true
        settings: [steps]
