# Fernández, Bavio & Marrón, "Evaluation of Clustering Techniques to Estimate the Effective Bandwidth of a Markovian
# Fluid from Traffic Traces". Rates are in Mbps. Without an input file, the paper's trace is simulated.
steps: [bandwidth]

state_window: 200
state_k_range: [7, 11]
state_preference_per_row: -15000  # the paper's preference of -2.1e8, divided by its 14,000 rows

trace_jumps: 14000
trace_spread: 0.16666666666666666
trace_generator:
  - [-8, 1, 1, 1, 1, 1, 1, 1, 1]
  - [1, -8, 1, 1, 1, 1, 1, 1, 1]
  - [1, 1, -8, 1, 1, 1, 1, 1, 1]
  - [1, 1, 1, -8, 1, 1, 1, 1, 1]
  - [1, 1, 1, 1, -8, 1, 1, 1, 1]
  - [1, 1, 1, 1, 1, -8, 1, 1, 1]
  - [1, 1, 1, 1, 1, 1, -8, 1, 1]
  - [1, 1, 1, 1, 1, 1, 1, -8, 1]
  - [1, 1, 1, 1, 1, 1, 1, 1, -8]
trace_intervals:
  - [0, 1024]
  - [1024, 2048]
  - [2048, 3072]
  - [3072, 4096]
  - [4096, 5120]
  - [5120, 6144]
  - [6144, 7168]
  - [7168, 8192]
  - [8192, 10240]
