# Rates and times are in the units of the input trace. A stay is an interval of time during which the rate is constant.
models:
  - name: traffic_trace
    description: One row per stay, an interval of constant rate, in the loaded or simulated trace.
    config: &bandwidth
      enabled: &enabled "{{ 'bandwidth' in var('steps') }}"
    data_tests:
      - primary_key: {arguments: {columns: [time]}}
    columns:
      - name: time
        description: The end time of the stay. Timestamps are converted to seconds since 1970.
      - name: duration
        description: The duration of the stay.
      - name: rate
        description: The link's rate during the stay.
      - name: true_state
        description: The simulated state, or the row's label; null if unknown.
      - name: next_rate
        description: The rate of the next stay. The first stay follows the last.
      - name: next_true_state
        description: The true state of the next stay.

  - name: traffic_mixtures
    description: One row per fitted Gaussian mixture.
    config: *bandwidth
    data_tests:
      - primary_key: {arguments: {columns: [k]}}
    columns:
      - name: k
        description: The number of components.
      - name: n_states
        description: The number of components that are the most probable for some rate.
      - name: silhouette
        description: The mean silhouette width of all stays.
      - name: within_ss
        description: The sum of squared distances from each rate to its state's mean.
      - name: is_elbow
        description: Whether `within_ss` lies farthest below its chord at this k.
      - name: is_chosen
        description: True for the mixture with the highest silhouette, among those with `n_states` equal to `k`.

  - name: traffic_states
    description: One row per method and state.
    config: *bandwidth
    data_tests:
      - primary_key: {arguments: {columns: [method, state]}}
    columns:
      - &method
        name: method
        description: kde, gmm or affinity_propagation.
      - &state
        name: state
        description: The estimated state, numbered from 1 in order of rate.
      - name: lower_rate
        description: The lower bound of the state's interval; for the first state, the minimum observed rate.
      - name: upper_rate
        description: The upper bound of the state's interval; for the last state, the maximum observed rate.
      - name: mean_rate
        description: The time-weighted mean rate in the state; its entry in H.
      - name: stationary_share
        description: The fraction of time spent in the state; its entry in pi.
      - &n_rows
        name: n_rows
        description: The number of stays.
      - name: true_state
        description: The most frequent true state among the state's stays; null if unknown.

  - name: traffic_generator
    description: One row per method and entry of the estimated generator matrix Q.
    config: *bandwidth
    data_tests:
      - primary_key: {arguments: {columns: [method, from_state, to_state]}}
    columns:
      - *method
      - name: from_state
        description: The row of Q.
      - name: to_state
        description: The column of Q.
      - name: n_jumps
        description: The number of jumps from `from_state` to `to_state`; 0 on the diagonal.
      - name: jump_rate
        description: >-
          Jumps per unit of time spent in `from_state`; on the diagonal, minus the sum of the row's other entries.
      - name: true_jump_rate
        description: The true entry of Q; null unless the estimated states correspond one to one to known true states.
      - name: relative_error
        description: jump_rate / true_jump_rate - 1; null if the true rate is 0 or unknown.

  - name: traffic_state_confusion
    description: One row per method, true state and estimated state that share a stay. Empty if no true state is known.
    config: *bandwidth
    data_tests:
      - primary_key: {arguments: {columns: [method, true_state, state]}}
    columns:
      - *method
      - name: true_state
        description: The simulated state, or the label.
      - *state
      - *n_rows

  - name: effective_bandwidth
    description: One row per method, s and t.
    config:
      enabled: *enabled
      meta:
        settings: [bandwidth_s, bandwidth_t]
    data_tests:
      - primary_key: {arguments: {columns: [method, s, t]}}
    columns:
      - *method
      - name: s
        description: The space parameter, per unit of rate times time.
      - name: t
        description: The time parameter.
      - name: alpha
        description: The effective bandwidth, log(pi exp((Q + sH) t) 1) / (s t), in units of rate.
      - name: true_alpha
        description: The effective bandwidth of the true chain; null if unknown.
      - &mean_rate
        name: mean_rate
        description: The trace's time-weighted mean rate, which is the limit of alpha as s tends to 0.
      - &peak_rate
        name: peak_rate
        description: The highest mean rate of any state, which is the limit of alpha as s tends to infinity.
      - name: relative_error
        description: (alpha - true_alpha) / true_alpha.

  - name: traffic_methods
    description: One row per method. The errors and the mutual information are null unless the true states are known.
    config: *bandwidth
    data_tests:
      - primary_key: {arguments: {columns: [method]}}
    columns:
      - *method
      - name: n_states
        description: The number of estimated states.
      - *mean_rate
      - *peak_rate
      - name: classification_error
        description: The fraction of stays in the wrong state, under the optimal one-to-one matching of the states.
      - name: mutual_information_bits
        description: The mutual information of the estimated and the true states.
      - name: normalised_mutual_information
        description: "{{ doc('normalised_mutual_information') }}"
      - name: max_generator_error
        description: The largest absolute `relative_error` of `traffic_generator`.
      - name: max_bandwidth_error
        description: The largest absolute `relative_error` of `effective_bandwidth`.
