unit_tests:
  - name: jump_rate_equals_jump_count_divided_by_time_in_state
    description: >-
      State 1 has two exits in 8 units of time, and state 2 has two in 2. Consecutive stays in one state are not a jump.
    model: traffic_generator
    config: &check {tags: [starhouse_check]}
    given:
      - input: ref('int_bandwidth__transition_sums')
        format: sql
        rows: |
          select 'kde' as method, * from values (1, 2, 2, 5d, 5d), (1, 1, 1, 3d, 3d), (2, 1, 2, 2d, 20d)
              as given (state, next_state, n_rows, duration, volume)
      - input: ref('traffic_states')
        format: sql
        rows: select 'kde' as method, * from values (1, 'idle'), (2, 'busy') as given (state, true_state)
      - input: ref('int_bandwidth__true_chain')
        format: sql
        rows: |
          select * from values ('idle', 'idle', -0.5d), ('idle', 'busy', 0.5d), ('busy', 'idle', 1d), ('busy', 'busy', -1d)
              as given (from_state, to_state, jump_rate)
    expect:
      rows:
        - {from_state: 1, to_state: 1, n_jumps: 0, jump_rate: -0.25, relative_error: -0.5}
        - {from_state: 1, to_state: 2, n_jumps: 2, jump_rate: 0.25, relative_error: -0.5}
        - {from_state: 2, to_state: 1, n_jumps: 2, jump_rate: 1, relative_error: 0}
        - {from_state: 2, to_state: 2, n_jumps: 0, jump_rate: -1, relative_error: 0}

  - name: one_dimensional_silhouette_matches_scikit_learn
    description: The rates 0 and 1 are one state, and 4 and 6 the other.
    model: int_bandwidth__mixture_scores
    config: *check
    given:
      - input: ref('int_bandwidth__histogram')
        format: sql
        rows: select explode(array(0d, 1d, 4d, 6d)) as rate, 1 as n_rows
      - input: ref('int_bandwidth__state_partitions')
        format: sql
        rows: select 'gmm' as method, 2 as k, array(2.5d) as edges
    expect:
      format: sql
      rows: |
        select actual.*
        from values (2) as expected (n_states)
        left join dbt_internal_unit_test_actual as actual
            on expected.n_states = actual.n_states and round(silhouette, 6) = 0.653734 and within_ss = 2.5
