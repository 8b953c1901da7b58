sources:
  - name: catalogues
    schema: raw
    description: The published catalogues that `starhouse load` ingested.
    tables:
      - name: catalogue
        identifier: "{{ var('catalogue') or 'catalogue' }}"
        description: Known clusters. One row per cluster, or per member.
      - name: member_list
        identifier: "{{ var('member_list') or 'member_list' }}"
        description: Published members. One row per cluster and star.

models:
  - name: int_search__stars
    description: One row per star that passes the search's cuts.
    config: &ephemeral
      materialized: ephemeral
      enabled: &search "{{ 'search' in var('steps') }}"
  - name: int_search__cuts
    description: One row per cut of the search, with the number of stars for which it is the first failed cut.
    config: *ephemeral
  - name: int_search__tile_grids
    description: One row per parallax layer, level and cube face that has tiles to search, with their ids.
    config: *ephemeral
  - name: int_search__tiles
    description: >-
      One row per tile and star in the tile or its margin. `is_own` is true in exactly one of a star's tiles. A dataset
      that fits in one tile has no `tile_id` and `is_own` columns. With `cluster_column`, each input cluster is a tile.
    config: &transient
      materialized: transient
      enabled: *search
  - name: int_search__candidates
    description: One row per tile, cluster candidate in that tile, and star with probability 0.1 or more.
    config:
      enabled: *search
      meta:
        settings: [search_significance, search_min_members, parallax_zero_point, cluster_column]
  - name: int_search__members
    description: One row per cluster and probable member, deduplicated across tiles, with the star's columns.
    config:
      enabled: *search
  - name: int_search__clusters
    description: One row per cluster, aggregated from its members.
    config:
      enabled: *search
  - name: int_search__associations
    description: >-
      One row per cluster in an association, which is a chain of nearby clusters whose space velocities all agree.
    config:
      enabled: *search
  - name: int_search__common_names
    description: One row per star cluster of OpenNGC (CC BY-SA 4.0), which covers the Messier, NGC and IC lists.
    config: *transient
  - name: int_search__names
    description: >-
      One row per cluster, with its unique name and its matches in OpenNGC and the catalogue. Of the clusters that have
      the name in `search_target`, the one with the lowest `target_rank` is reported.
    config:
      enabled: *search
    data_tests:
      - primary_key: {arguments: {columns: [name]}}
  - name: int_search__named_clusters
    description: One row per cluster, with its name and its astrometric parameters.
    config: *transient
  - name: int_search__named_members
    description: One row per cluster and probable member, with the cluster's name and the star's measurements.
    config: *transient
  - name: int_search__catalogue
    description: One row per cluster of the catalogue, with the same schema for every catalogue format.
    config: &catalogue
      enabled: "{{ 'search' in var('steps') and var('catalogue') is not none }}"
  - name: int_search__catalogue_matches
    description: >-
      One row per matching pair of detected and catalogued clusters. `is_best` marks the entry that names each detected
      cluster, and `piece` numbers the detected clusters that share an entry.
    config: *catalogue
  - name: int_search__trials
    description: >-
      One row per trial and, depending on `kind`, injected cluster, false alarm in the shuffled field, or shuffled tile.
    config:
      enabled: "{{ 'search' in var('steps') and var('search_trials') > 0 }}"
      meta:
        settings: [search_significance, search_min_members, search_trials, parallax_zero_point, seed]
