# The thesis's first experiment: both feature sets, unscaled and standardised, with three algorithms.
steps: [partition]
feature_sets: [cartesian, astrometric]
scaling: [standard, none]
max_parallax_error: null
outliers: none
algorithms: [kmeans, bisecting_kmeans, gmm]
k_min: 10
k_max: 100
k_step: 10
max_iterations: 20
vote: tally
