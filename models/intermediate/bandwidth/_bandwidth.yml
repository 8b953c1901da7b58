models:
  - name: int_bandwidth__simulated_trace
    description: One row per stay of the simulated fluid, preceded by a row that marks time 0.
    config:
      materialized: transient
      enabled: &simulated "{{ 'bandwidth' in var('steps') and var('dataset') == 'sample' }}"
      meta:
        settings: [trace_generator, trace_intervals, trace_spread, trace_jumps, seed]
  - name: int_bandwidth__simulated_chain
    description: One row per pair of the simulated fluid's states.
    config:
      materialized: transient
      enabled: *simulated
      meta:
        settings: [trace_generator, trace_intervals, trace_spread]
  - name: int_bandwidth__rows
    description: One row per row of the trace, with the time elapsed since the previous row.
    config:
      materialized: ephemeral
      enabled: &bandwidth "{{ 'bandwidth' in var('steps') }}"
  - name: int_bandwidth__cuts
    description: One row per cut that removes rows from the trace, with the number removed.
    config:
      materialized: ephemeral
      enabled: "{{ 'bandwidth' in var('steps') and var('dataset') != 'sample' }}"
  - name: int_bandwidth__stays
    description: The rows of `traffic_trace`.
    config:
      enabled: *bandwidth
  - name: int_bandwidth__histogram
    description: One row per histogram bin, with the mean and the count of its rates.
    config: &transient
      materialized: transient
      enabled: *bandwidth
  - name: int_bandwidth__state_partitions
    description: One row per method and number of states, with the boundaries between the states.
    config:
      enabled: *bandwidth
      meta:
        settings: [state_methods, state_window, state_k_range, state_preference_per_row, seed]
  - name: int_bandwidth__mixture_scores
    description: The rows of `traffic_mixtures`.
    config:
      enabled: *bandwidth
  - name: int_bandwidth__transition_sums
    description: One row per method, state, next state, true state and next true state, with sums over those stays.
    config:
      enabled: *bandwidth
  - name: int_bandwidth__true_chain
    description: >-
      One row per pair of true states, from the simulation's settings or the trace's labels. Empty if they are unknown.
    config: *transient
  - name: int_bandwidth__state_counts
    description: The rows of `traffic_state_confusion`.
    config: *transient
  - name: int_bandwidth__state_matching
    description: >-
      One row per method, with the number of correctly classified stays under the optimal one-to-one matching of states.
    config: *transient
