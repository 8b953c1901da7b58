rate_column:
  description: The name of the trace's rate column.
  type: string
time_column:
  description: >-
    The name of the trace's time column, numeric or timestamp. A row's rate applies from the previous row's time to its
    own.
  type: string
state_methods:
  description: The methods that cluster rates into states.
  type: array
  items: {enum: [kde, gmm, affinity_propagation]}
  minItems: 1
  uniqueItems: true
state_window:
  description: >-
    The standard deviation h of the Gaussian kernel, in units of rate. By default, a value at which the most persistent
    density peaks are resolved.
  type: [number, "null"]
  exclusiveMinimum: 0
state_k_range:
  description: >-
    The minimum and maximum number of mixture components. By default, the range starts at the number of density peaks.
  type: [array, "null"]
  items: {type: integer, minimum: 1, maximum: 60}
  minItems: 2
  maxItems: 2
state_preference_per_row:
  description: >-
    Affinity propagation's preference divided by the trace's row count, in squared units of rate. By default, it is
    estimated from the trace.
  type: [number, "null"]
  exclusiveMaximum: 0
bandwidth_s: &grid
  description: >-
    The values of the space parameter s, per unit of rate times time. By default, six decades around the trace's
    characteristic scale.
  type: [array, "null"]
  items: {type: number, exclusiveMinimum: 0}
  minItems: 1
  maxItems: 200
  uniqueItems: true
bandwidth_t:
  <<: *grid
  description: >-
    The values of the time parameter t, in the trace's unit of time. By default, four decades around the mean holding
    time of a state.
trace_generator:
  description: The generator matrix Q, as a list of rows, of the trace that is simulated when there is no input file.
  type: array
  items: {type: array, items: {type: number}}
trace_intervals:
  description: >-
    The `[low, high]` rate interval of each simulated state. By default, consecutive intervals of width 1000, from 0.
  type: [array, "null"]
  items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
trace_spread:
  description: The standard deviation of a simulated state's rates, as a fraction of its interval's width.
  type: number
  minimum: 0
trace_jumps:
  description: The number of jumps in the simulated trace.
  type: integer
  minimum: 2
  maximum: 1000000000
