"""The false alarm probability, on evidence that is drawn from known populations."""

import numpy as np
import pytest

from starhouse_udfs.search import false_alarms

MIN_EVIDENCE = 12.5
STAR_COUNT = 1_000_000


@pytest.mark.parametrize("cluster_count", [30, 300])
def test_probabilities_match_the_fraction_of_false_alarms(cluster_count):
    rng, probabilities, labels = np.random.default_rng(0), [], []
    expected_count = false_alarms.estimate_false_alarm_count(np.array(MIN_EVIDENCE), 200, STAR_COUNT)
    for _ in range(50):
        false_evidence = MIN_EVIDENCE + rng.exponential(false_alarms.DECAY_EVIDENCE, rng.poisson(expected_count))
        real_evidence = MIN_EVIDENCE * (1 + rng.pareto(false_alarms.CLUSTER_COUNT_SLOPE, cluster_count))
        evidence = np.concatenate([false_evidence, real_evidence])
        probabilities.append(false_alarms.compute_false_alarm_probabilities(evidence, MIN_EVIDENCE, 200, STAR_COUNT))
        labels.append(np.arange(len(evidence)) < len(false_evidence))
    probability, is_false = np.concatenate(probabilities), np.concatenate(labels)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
        in_bin = (probability >= low) & (probability < high)
        assert is_false[in_bin].mean() == pytest.approx(probability[in_bin].mean(), abs=0.05)


def test_same_evidence_is_less_certain_in_a_field_with_more_chance_seeds():
    evidence = np.array([22.0, 1e6])
    cone = false_alarms.compute_false_alarm_probabilities(evidence, 21, 0, 3000)
    wide_field = false_alarms.compute_false_alarm_probabilities(evidence, 21, 200, STAR_COUNT)
    assert 0 < cone[0] < 0.05 and wide_field[0] > 0.8
    assert cone[1] == wide_field[1] == 0
