# The thesis's second experiment: Gaussian mixtures on standardised Cartesian features. The indices use only the rows
# whose probability is at least membership_threshold.
steps: [partition]
feature_sets: [cartesian]
scaling: [standard]
max_parallax_error: null
outliers: zscore
outlier_sigma: 5
algorithms: [gmm]
k_min: 10
k_max: 100
max_iterations: 100
membership_threshold: 0.75
vote: borda
