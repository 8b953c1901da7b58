analyses:
  - name: nearest_clusters
    description: The star clusters by distance, with their sizes and internal motions.
    config: &search {enabled: "{{ 'search' in var('steps') }}"}
  - name: members_of_a_cluster
    description: The members of the most significant star cluster, brightest first.
    config: *search
  - name: colour_magnitude_diagram
    description: Each member's colour and absolute magnitude, for comparison with isochrones.
    config: *search
  - name: radial_profile
    description: Each star cluster's surface density in rings, beside its fitted King profile.
    config: *search
  - name: members_to_follow_up
    description: Members with a poor astrometric fit, an outlying radial velocity or a large offset from the isochrone.
    config: *search
  - name: catalogue_for_a_paper
    description: The clusters that are not suspect, with their values rounded for a LaTeX table.
    config: *search
  - name: chosen_k
    description: Each algorithm's k and verdict, with the selected algorithm first.
    config: &partition {enabled: "{{ 'partition' in var('steps') }}"}
  - name: k_by_index
    description: The k that each index ranks first, which shows where the indices disagree.
    config: *partition
  - name: group_quality
    description: Each group's mean silhouette and nearest neighbouring group.
    config: *partition
  - name: star_clusters_by_group
    description: >-
      The distribution of each star cluster's members over the partition's groups. A null group holds the members that
      the partition's cuts removed.
    config: {enabled: "{{ 'search' in var('steps') and 'partition' in var('steps') and not var('id_column') }}"}
  - name: where_rows_went
    description: The fraction of the ingested rows that each cut removes.
    config: {enabled: "{{ 'search' in var('steps') or 'partition' in var('steps') }}"}
