unit_tests:
  - name: borda_gives_a_point_for_each_lower_rank
    description: Dunn's index is not among the voters.
    model: k_votes
    config: &check {tags: [starhouse_check]}
    overrides:
      vars: &borda_vars
        vote: borda
        indices: [calinski_harabasz, davies_bouldin]
        algorithms: [kmeans]
        has_stars: true
        features: null
        feature_sets: [cartesian]
        scaling: [standard]
    given: &ranks
      - input: ref('validity_indices')
        format: sql
        rows: |
          select
              1 as scope_id, 'kmeans' as algorithm, k_index + 2 as k, k as fit_id, true as is_candidate, index_name,
              rank, rank as scope_rank
          from values
              ('calinski_harabasz', array(3, 1, 2)), ('davies_bouldin', array(1, 2, 3)), ('dunn', array(3, 2, 1))
              as fixture (index_name, ranks)
          lateral view posexplode(ranks) as k_index, rank
    expect:
      rows: [{k: 2, score: 2, rank: 2}, {k: 3, score: 3, rank: 1}, {k: 4, score: 1, rank: 3}]

  - name: podium_gives_15_12_and_9_to_the_first_three
    model: k_votes
    config: *check
    overrides:
      vars: {<<: *borda_vars, vote: podium}
    given: *ranks
    expect:
      rows: [{k: 2, score: 24, rank: 2}, {k: 3, score: 27, rank: 1}, {k: 4, score: 21, rank: 3}]

  - name: each_verdict_follows_from_the_scores
    description: >
      Each scope has fits for k = 1 to 5, of which 2 to 4 are candidates. In scope 2 the margin is under 5 nats, in 3 no
      score reaches 10, in 4 the largest candidate is best, and in 5 the best fit has doubtful density dips.
    model: int_partition__best_k
    config: *check
    overrides:
      vars: {vote: separation, k: null, k_min: 2, k_max: 4, has_stars: true, features: null}
    given:
      - input: ref('int_partition__models')
        format: sql
        rows: |
          select
              scopes.id as scope_id, 10 * scopes.id + ks.id as fit_id, 'gmm' as algorithm, ks.id as k, ks.id as k_found,
              ks.id between 2 and 4 as is_candidate, false as finds_own_k
          from range(1, 6) as scopes cross join range(1, 6) as ks
      - input: ref('int_partition__k_votes')
        format: sql
        rows: |
          select 10 * scope_id + k_index + 2 as fit_id, double(points) as score, double(points) as scope_score
          from values
              (1, array(50, 100, 95)), (2, array(50, 100, 96)), (3, array(4, 9, -5)), (4, array(20, 50, 100)),
              (5, array(50, 100, 60))
              as fixture (scope_id, scores)
          lateral view posexplode(scores) as k_index, points
      - input: ref('int_partition__validity_indices')
        format: sql
        rows: |
          select id as fit_id, 'doubtful_valleys' as index_name, if(id > 50, 2d, 0d) as value from range(11, 56)
    expect:
      rows:
        - {scope_id: 1, k: 3, verdict: clear, runner_up_k: 4, fit_k: 3}
        - {scope_id: 2, k: 3, verdict: ambiguous, runner_up_k: 4, fit_k: 3}
        - {scope_id: 3, k: 1, verdict: no_structure, runner_up_k: null, fit_k: 3}
        - {scope_id: 4, k: 4, verdict: edge_of_range, runner_up_k: 3, fit_k: 4}
        - {scope_id: 5, k: 3, verdict: ambiguous, runner_up_k: 4, fit_k: 3}

  - name: external_indices_agree_with_scikit_learn
    description: The labels are a, a, a, b, b, b and the groups 0, 0, 1, 1, 2, 2.
    model: int_partition__external_indices
    config: *check
    given:
      - input: ref('int_partition__models')
        format: sql
        rows: select 1 as scope_id, 7 as fit_id, 'kmeans' as algorithm, 3 as k
      - input: ref('int_partition__contingency')
        format: sql
        rows: |
          select 7 as fit_id, *
          from values ('a', 0, 2), ('a', 1, 1), ('b', 1, 1), ('b', 2, 2) as fixture (label, cluster_id, n_rows)
      - input: ref('int_partition__label_matching')
        format: sql
        rows: select 7 as fit_id, 4 as n_matched
    expect:
      format: sql
      rows: |
        select actual.*
        from values (6) as truth (n_labelled)
        left join dbt_internal_unit_test_actual as actual
            on truth.n_labelled = actual.n_labelled and round(rand, 4) = 0.6667 and round(adjusted_rand, 4) = 0.2424
            and round(mutual_information_bits, 4) = 0.6667 and round(normalised_mutual_information, 4) = 0.5158
            and round(classification_error, 4) = 0.3333
