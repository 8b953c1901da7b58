models:
  - name: missed_clusters
    description: >-
      One row per catalogued cluster that overlaps the searched stars and is the best match of no detected cluster.
    config:
      enabled: "{{ 'search' in var('steps') and var('catalogue') is not none }}"
    data_tests:
      - primary_key: {arguments: {columns: [name, ra_deg, dec_deg]}}
    columns:
      - name: name
        description: The catalogue's name.
      - name: ra_deg
        description: The catalogue's right ascension.
      - name: dec_deg
        description: The catalogue's declination.
      - name: parallax_mas
        description: The catalogue's parallax.
      - name: pmra_mas_yr
        description: The catalogue's proper motion in right ascension.
      - name: pmdec_mas_yr
        description: The catalogue's proper motion in declination.
      - name: half_radius_deg
        description: The catalogue's radius that contains half of the members.
      - name: n_members
        description: The catalogue's member count or, for a member list, the number of members among the searched stars.
      - name: blended_with_cluster_id
        description: A detected cluster that matches this entry, but matches another entry better.
      - name: n_stars_searched
        description: The number of searched stars within the half radius, which is clipped to between 0.05 and 1 degree.
      - name: n_stars_agreeing
        description: The number of those stars whose proper motion and parallax are within the matching tolerances.
      - name: is_detectable
        description: >-
          Whether n_stars_agreeing is at least `search_min_members`. If not, the dataset contains too few of the
          cluster's stars.
  - name: member_scores
    description: One row per cluster of the member list that has members among the searched stars.
    config:
      enabled: "{{ 'search' in var('steps') and var('member_list') is not none }}"
    data_tests:
      - primary_key: {arguments: {columns: [listed_name]}}
    columns:
      - name: listed_name
        description: The list's name for the cluster.
      - name: cluster_id
        description: The detected cluster with the highest F1 score. Null if no cluster shares a member.
      - name: n_listed
        description: The number of searched stars listed with probability 0.5 or more, or with no probability.
      - name: n_found
        description: The number of the detected cluster's members, excluding those listed with probability below 0.5.
      - name: n_shared
        description: The number of stars counted in both n_listed and n_found.
      - name: precision
        description: n_shared / n_found.
      - name: recall
        description: n_shared / n_listed.
      - name: f1
        description: "{{ doc('f1') }}"
  - name: planted_clusters
    description: One row per synthetic cluster that a trial injected into the field.
    config:
      enabled: "{{ 'search' in var('steps') and var('search_trials') > 0 }}"
    data_tests:
      - primary_key: {arguments: {columns: [trial, ra_deg, dec_deg]}}
    columns:
      - name: trial
        description: The 1-based trial number.
      - name: n_members
        description: The number of the cluster's stars within the field's footprint and parallax range.
      - name: ra_deg
        description: Right ascension of the cluster's centre.
      - name: dec_deg
        description: Declination of the cluster's centre.
      - name: distance_pc
        description: The true distance.
      - name: pmra_mas_yr
        description: The true proper motion in right ascension.
      - name: pmdec_mas_yr
        description: The true proper motion in declination.
      - name: half_radius_pc
        description: The true half radius, before elongation.
      - name: elongation
        description: The ratio of the major axis to the minor axis.
      - name: tail_share
        description: The fraction of the cluster's stars that are in tails.
      - name: significance
        description: The significance of the best-matching detected cluster. Null if no cluster shares a member.
      - name: f1
        description: The F1 score of the best-matching cluster's members.
      - name: is_recovered
        description: Whether the F1 score is 0.5 or more.
  - name: search_completeness
    description: One row per bin of member count and distance that contains injected clusters.
    config:
      enabled: "{{ 'search' in var('steps') and var('search_trials') > 0 }}"
    data_tests:
      - primary_key: {arguments: {columns: [min_members, min_distance_pc]}}
    columns:
      - name: min_members
        description: The minimum member count of the bin.
      - name: max_members
        description: The maximum member count of the bin.
      - name: min_distance_pc
        description: The lower distance bound of the bin.
      - name: max_distance_pc
        description: The upper distance bound of the bin.
      - name: n_planted
        description: The number of injected clusters.
      - name: n_recovered
        description: The number of injected clusters that were recovered.
      - name: completeness
        description: The fraction of the injected clusters that were recovered.
      - name: mean_f1
        description: The mean F1 score of the recovered clusters.
  - name: search_false_alarms
    description: >-
      One row per significance threshold, with the number of clusters detected above it after members are removed and
      proper motions are shuffled.
    config:
      enabled: "{{ 'search' in var('steps') and var('search_trials') > 0 }}"
    data_tests:
      - primary_key: {arguments: {columns: [min_significance]}}
    columns:
      - name: min_significance
        description: The significance threshold.
      - name: is_setting
        description: Whether the threshold equals the study's search_significance.
      - name: n_trials
        description: The number of shuffling trials.
      - name: n_stars_shuffled
        description: The number of stars searched, summed over the trials.
      - name: n_false_alarms
        description: >-
          The number of clusters detected, summed over the trials. A cluster on a tile's edge may count as a fraction.
      - name: false_alarms_per_search
        description: The expected number of false positives in star_clusters at this threshold.
      - name: false_alarms_per_million_stars
        description: The number of false alarms per million searched stars.
