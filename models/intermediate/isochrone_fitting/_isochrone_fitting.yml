sources:
  - name: priors
    schema: raw
    description: What the user knows about the clusters, as `starhouse load` ingested it.
    tables:
      - name: cluster_priors
        identifier: "{{ var('cluster_priors') or 'cluster_priors' }}"
        description: Known metallicities, extinctions or distances. One row per cluster.

models:
  - name: int_populations__priors
    description: One row per row of `cluster_priors` and matching cluster. `cluster_id` is null if none matches.
    config:
      enabled: "{{ 'search' in var('steps') and var('cluster_priors') is not none }}"
  - name: int_populations__member_photometry
    description: >-
      One row per cluster and listed star, with the cluster's astrometry and known values. The parallax is corrected
      for its zero point.
    config:
      materialized: transient
      enabled: &search "{{ 'search' in var('steps') }}"
  - name: int_populations__fits
    description: >-
      One row per cluster, with its fitted population or a `flag` that gives the reason for no fit. Array columns hold
      the isochrone, the posterior draws and the per-star results.
    config:
      enabled: *search
      meta:
        settings: [isochrones, seed]
