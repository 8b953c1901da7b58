"""Thresholds that are used in both SQL and Python. Models call `{{ adapter.get_threshold('MEMBER_PROBABILITY') }}`."""

# The minimum probability at which a star counts as a member of a cluster.
MEMBER_PROBABILITY = 0.5

# The minimum probability at which a star is listed, so that a user can trade purity for completeness. Stars below it
# are numerous, and nearly all are field stars.
MIN_LISTED_PROBABILITY = 0.1

# The margin over the second-best k, in nats, that a clear verdict requires. It is a Bayes factor of about 150, which
# Kass & Raftery (1995) call very strong evidence.
DECISIVE_SCORE_MARGIN = 5

# The minimum score, in nats, at which a fit has structure. It is twice the decisive margin, because the best fit is the
# maximum over many trials.
MIN_STRUCTURE_SCORE = 2 * DECISIVE_SCORE_MARGIN

# The minimum F1 score at which a detection recovers an injected or catalogued cluster. At 0.5, the number of true
# positives equals the mean of the numbers of false negatives and false positives.
MIN_RECOVERY_F1 = 0.5

# The maximum number of fitted features, because the SQL of the validity indices grows with their number.
MAX_FITTED_FEATURES = 100

# The maximum number of input columns under `auto` scaling, which projects them on fewer features.
MAX_INPUT_COLUMNS = 2000

# The maximum number of values of k in a sweep without `k_step`. A longer range is subsampled, because the cost of a
# sweep is quadratic in its range.
MAX_K_COUNT = 100

# The ratio of observed to expected rows above which a density dip is doubtful. Two equal Gaussians have this ratio when
# they are 3.3 standard deviations apart.
AMBIGUOUS_DIP_RATIO = 0.5

# The ratio from which a boundary is considered to split a unimodal group. Two equal Gaussians have this ratio when
# they are 2.6 standard deviations apart.
NO_DIP_RATIO = 0.8
