# The thesis's fourth experiment: the third, followed by a second-level partition of each group that is not dispersed.
steps: [partition]
feature_sets: [cartesian]
scaling: [standard]
max_parallax_error: 0.2
outliers: zscore
outlier_sigma: 5
algorithms: [gmm]
k_min: 5
k_max: 100
max_iterations: 200
membership_threshold: 0.75
indices: [ball_hall, calinski_harabasz, hartigan, ratkowsky_lance, davies_bouldin, krzanowski_lai, rand]
vote: podium
second_level: true
