unit_tests:
  - name: cluster_astrometry_is_weighted_mean_of_members
    description: >
      Two members lie on either side of RA 0, and the third star is not a member. The parallax is
      (1.9 + 2.2 / 2) / 1.5 = 2, the distance is 1000 / 2.017 = 495.786 pc, and each is 0.2 degrees from the centre.
    model: int_search__clusters
    config: &check {tags: [starhouse_check]}
    given:
      - input: ref('int_search__members')
        format: sql
        rows: |
          select
              *, 1 as cluster_id, 9d as significance, 'DR3' as likely_release, 0d as dec_deg, -4d as pmdec_mas_yr,
              2d as model_parallax_mas, 0.01d as parallax_variance, 0.01d as motion_variance,
              0.1d as dispersion_mas_yr, 1d as radial_velocity_error_km_s, -0.017d as zero_point_mas,
              string(null) as given_name, false as is_tail, false as is_blended, false as is_cut_by_edge,
              false as has_suspect_astrometry, false as has_suspect_field, 0d as false_alarm_probability
          from values (1d, 359.9d, 1.9d, 0d, 10d), (0.5d, 0.3d, 2.2d, 0d, 14d), (0.4d, 5d, 9d, 50d, 99d)
              as given (probability, ra_deg, parallax_mas, pmra_mas_yr, radial_velocity_km_s)
    expect:
      format: sql
      rows: |
        select actual.*
        from values (2) as expected (n_members)
        left join dbt_internal_unit_test_actual as actual
            on expected.n_members = actual.n_members and round(ra_deg, 6) = 0.1 and round(parallax_mas, 6) = 2
            and round(pmra_mas_yr, 6) = 0 and round(pmdec_mas_yr, 6) = -4 and radial_velocity_km_s = 12
            and round(distance_pc, 3) = 495.786 and round(half_radius_deg, 6) = 0.2

  - name: low_probability_listed_stars_are_excluded_from_scores
    description: >-
      Cluster 1 contains three of A's six members, one unlisted star, and star 7, which is listed with probability 0.2.
    model: member_scores
    config: *check
    overrides:
      macros:
        select_listed_members: |
          select 'A' as name, id as source_id, if(id = 7, 0.2d, 1d) as probability from range(1, 8)
          union all select 'B', 30, 1d
    given:
      - input: ref('star_cluster_members')
        format: sql
        rows: |
          select *, false as is_tail
          from values (1, 1, 1d), (1, 2, 1d), (1, 3, 0.5d), (1, 4, 0.4d), (1, 7, 1d), (1, 20, 1d), (2, 5, 1d)
              as given (cluster_id, source_id, probability)
    expect:
      rows:
        - {listed_name: A, cluster_id: 1, n_listed: 6, n_found: 4, n_shared: 3, precision: 0.75, recall: 0.5, f1: 0.6}
        - {listed_name: B, cluster_id: null, n_listed: 1, n_found: 0, n_shared: 0, precision: null, recall: 0, f1: 0}

  - name: completeness_is_counted_in_doubling_bins
    model: search_completeness
    config: *check
    given:
      - input: ref('planted_clusters')
        format: sql
        rows: |
          select * from values
              (5, 100d, true, 0.75d), (9, 499d, false, 0.25d), (10, 500d, true, 1d), (40, 1999d, false, 0d)
              as given (n_members, distance_pc, is_recovered, f1)
    expect:
      format: csv
      rows: |
        min_members,max_members,min_distance_pc,max_distance_pc,n_planted,completeness,mean_f1
        5,9,0,500,2,0.5,0.75
        10,19,500,1000,1,1,1
        40,79,1000,2000,1,0,

  - name: clusters_are_named_by_common_name_or_truncated_position
    description: >-
      56.6525 degrees is 3h 46m 36.6s, and 24.178 degrees is 24 degrees and 10.7 minutes. Clusters 4 to 6 share a
      position. Only cluster 6 has the motion of entry A, and entry B has no motion and is too far from cluster 3.
    model: int_search__names
    config: *check
    overrides:
      vars: {catalogue: null, search_target: null, cluster_column: null}
    given:
      - input: ref('int_search__clusters')
        format: sql
        rows: |
          select *, string(null) as given_name, 50 as n_members, 0.1d as half_radius_deg, 1d as parallax_mas,
              if(cluster_id = 6, 5d, 0d) as pmra_mas_yr, 0d as pmdec_mas_yr
          from values (1, 56.6525d, 24.178d), (2, 359.999d, -0.51d), (3, 0.001d, -89.99d), (4, 180d, 0d), (5, 180d, 0d),
              (6, 180d, 0d) as given (cluster_id, ra_deg, dec_deg)
      - input: ref('int_search__common_names')
        format: sql
        rows: |
          select *, string(null) as other_names, 0.1d as radius_deg, pmra_mas_yr is not null as has_gaia_motion
          from values ('A', 180d, 0.1d, 1d, 5d, 0d), ('B', 0d, -89.89d, null, null, null)
              as given (name, ra_deg, dec_deg, parallax_mas, pmra_mas_yr, pmdec_mas_yr)
    expect:
      rows:
        - {cluster_id: 1, name: SH J034636+2410, is_new: null}
        - {cluster_id: 2, name: SH J235959-0030, is_new: null}
        - {cluster_id: 3, name: SH J000000-8959, is_new: null}
        - {cluster_id: 4, name: SH J120000+0000, is_new: null}
        - {cluster_id: 5, name: SH J120000+0000 (2), is_new: null}
        - {cluster_id: 6, name: A, is_new: null}
