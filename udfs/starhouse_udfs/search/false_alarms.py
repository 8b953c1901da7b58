"""Estimate the probability that each detection is a chance concentration of field stars, without another search.

A field without clusters still yields seeds, most of which fail their first fit. Their number measures how many
independent trials the field offers, whatever its depth, errors and footprint. False alarms are the tail of the same
population, so the expected number with evidence above E is

    chance_seed_count * exp(-(E - PIVOT_EVIDENCE) / DECAY_EVIDENCE).

The evidence of real clusters follows a power law, whose amplitude is fitted to the field's detections. The false alarm
probability is the false alarms' fraction of the total density at a detection's evidence: the local false discovery
rate. Its sum over any selection of detections is the expected number of false alarms among them.
"""

import numpy as np

MAX_CHANCE_SEED_EVIDENCE = 12.0  # a chance seed has less evidence after its first fit
# Fitted to searches of real fields with shuffled positions; see benchmarks/search_false_alarms.py.
PIVOT_EVIDENCE = 10.0
DECAY_EVIDENCE = 2.5
PRIOR_CHANCE_SEEDS_PER_STAR = 2e-4  # the mean of an exponential prior, which matters in a field with few seeds
CLUSTER_COUNT_SLOPE = 0.75  # the number of real clusters above evidence E is proportional to E^-slope
ITERATIONS = 30  # of the fixed-point iteration for the number of real clusters


def estimate_false_alarm_count(evidence: np.ndarray, chance_seed_count: int, star_count: int) -> np.ndarray:
    """Return the expected number of false alarms in a field above each log likelihood ratio in `evidence` (n,).

    The field has `star_count` stars, and `chance_seed_count` seeds below MAX_CHANCE_SEED_EVIDENCE.
    """
    prior_count = PRIOR_CHANCE_SEEDS_PER_STAR * star_count
    posterior_count = (chance_seed_count + 1) * prior_count / (prior_count + 1)
    return posterior_count * np.exp((PIVOT_EVIDENCE - evidence) / DECAY_EVIDENCE)


def compute_false_alarm_probabilities(
    evidence: np.ndarray, min_evidence: float, chance_seed_count: int, star_count: int
) -> np.ndarray:
    """Return the probability (n,) that each detection of one field is a false alarm.

    Args:
        evidence: The log likelihood ratios (n,) of all the field's detections.
        min_evidence: The detection threshold.
        chance_seed_count: The number of seeds below MAX_CHANCE_SEED_EVIDENCE.
        star_count: The number of stars in the field.
    """
    false_density = estimate_false_alarm_count(evidence, chance_seed_count, star_count) / DECAY_EVIDENCE
    density_per_cluster = CLUSTER_COUNT_SLOPE / evidence * (min_evidence / evidence) ** CLUSTER_COUNT_SLOPE
    probability = np.zeros(len(evidence))
    for _ in range(ITERATIONS):
        # Under a flat prior, the expected number of real clusters is one more than the number among the other
        # detections. Omitting the detection itself keeps it from confirming itself.
        cluster_count = 1 + (1 - probability).sum() - (1 - probability)
        probability = false_density / (false_density + cluster_count * density_per_cluster)
    return probability
