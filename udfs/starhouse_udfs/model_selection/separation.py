"""Compute the default vote's score: a partition's Gaussian evidence, minus penalties for boundaries without a dip.

The constants were tuned on the tuning tables of benchmarks/choosing_k.py, which also reports on held-out tables.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from starhouse_udfs.fitting.model import NOISE_LABEL
from starhouse_udfs.fitting.split_merge import group_indices_by_label
from starhouse_udfs.model_selection.density_dips import find_neighbour_pairs, measure_density_dip
from starhouse_udfs.model_selection.evidence import GaussianGroups
from starhouse_udfs.thresholds import AMBIGUOUS_DIP_RATIO, NO_DIP_RATIO

# The significance that a density dip requires, in standard errors. Chance reaches it in about one of 700 trials.
MIN_DIP_SIGNIFICANCE = 3
# The penalty for a boundary with no dip, in nats per row of its two groups. Splitting a skewed group gains about this.
SHALLOW_DIP_PENALTY = 0.1
# The penalty for a dip of zero significance, in nats per feature. More features allow more splits by chance.
INSIGNIFICANT_DIP_PENALTY = 4
# The tail ratios at which a pair of groups starts to count as Gaussian, and at which it counts fully. Overlapping
# Gaussians and parts of one uniform group have similar dips, but only the Gaussians have tails.
GAUSSIAN_TAIL_RATIOS = (0.5, 1)
# The amount by which the dip ratio of a fully Gaussian pair is reduced before it is penalised.
GAUSSIAN_DIP_TOLERANCE = 0.2
# The fraction of a Gaussian pair's overlap that is added to the score. 1 gives the mixture likelihood, which splits any
# group that is not exactly Gaussian. 0 gives the classification likelihood, which merges overlapping groups.
OVERLAP_WEIGHT = 0.5
# A group that is at least this many times wider than every other group is a diffuse background.
BACKGROUND_WIDTH_RATIO = 3
# A group with fewer rows than this consists of outliers if its neighbour is over OUTLIER_SIZE_RATIO times larger.
MIN_GROUP_ROWS = 5
# The ratio of row counts above which a group of under MIN_GROUP_ROWS rows is the outliers of its neighbour.
OUTLIER_SIZE_RATIO = 20
# The penalty for a group of outliers, in nats, which only very distant rows can outweigh.
OUTLIER_PENALTY = 100
# The weight of the penalty for a within-group scatter above the minimum among the fits with as many groups. The
# evidence is invariant to the features' scales, so without it a mixture could win by an artefact of one column.
SCATTER_PENALTY_WEIGHT = 0.05
# The additional weight of that penalty if all of a fit's dips are doubtful, when only the evidence supports the fit.
DOUBTFUL_SCATTER_PENALTY_WEIGHT = 0.3
# The maximum exponent of k / 2 by which scores are divided. If even the best fit has boundaries with no dip, the groups
# are not Gaussian and every further split gains evidence. At this exponent, twice the groups must score 15% more.
MAX_PARSIMONY_EXPONENT = 0.2
# The fraction of a feature's variance below which its residual, given the other features, is rounding error.
_MIN_RESIDUAL_VARIANCE = 1e-10


class Separation(NamedTuple):
    """The default vote's measures of one partition.

    Attributes:
        gain: The log evidence relative to a single group, in nats.
        score: The gain after the penalties, in nats.
        valley_ratio: The maximum dip ratio over the boundaries between neighbouring groups.
        n_doubtful: The number of boundaries whose dip is shallow or not significant.
        doubtful_fraction: Their fraction of all boundaries. It is 0 if the groups are separate above a background.
        shallowness: The mean over the boundaries of a weight that rises from 0 for a clear dip to 1 for no dip.
    """

    gain: float
    score: float
    valley_ratio: float
    n_doubtful: int
    doubtful_fraction: float
    shallowness: float


def compute_separation(features: np.ndarray, labels: np.ndarray) -> Separation | None:
    """Score the partition of the (n, p) `features` by the (n,) `labels`, which are NOISE_LABEL for noise.

    Return None if there are fewer than two groups, or if no feature varies.
    """
    ids, label_indices = np.unique(labels, return_inverse=True)
    varying_features = features[:, np.ptp(features, axis=0) > 0]
    if (ids != NOISE_LABEL).sum() < 2 or not varying_features.size:
        return None
    rows = _drop_dependent_features((varying_features - varying_features.mean(axis=0)) / varying_features.std(axis=0))
    groups = GaussianGroups.from_rows([rows[members] for members in group_indices_by_label(label_indices, len(ids))])
    gain = groups.log_evidence - GaussianGroups.from_rows([rows]).log_evidence

    group_indices, noise_rows = np.flatnonzero(ids != NOISE_LABEL), rows[labels == NOISE_LABEL]
    pairs, ratios, significances, tail_ratios, overlaps = _measure_boundaries(groups, group_indices, noise_rows)
    sizes = np.sort(groups.sizes[pairs], axis=1)
    gaussian_weights = np.interp(tail_ratios, GAUSSIAN_TAIL_RATIOS, (0, 1))
    shallowness = np.interp(
        ratios - GAUSSIAN_DIP_TOLERANCE * gaussian_weights, (AMBIGUOUS_DIP_RATIO, NO_DIP_RATIO), (0, 1)
    )
    insignificance = np.interp(significances, (0, MIN_DIP_SIGNIFICANCE), (1, 0))
    outlier_pairs = pairs[sizes[:, 0] < np.minimum(MIN_GROUP_ROWS, sizes[:, 1] / OUTLIER_SIZE_RATIO)]
    score = (
        gain
        + OVERLAP_WEIGHT * (gaussian_weights * (1 - shallowness)) @ overlaps
        - SHALLOW_DIP_PENALTY * shallowness @ sizes.sum(axis=1)
        - INSIGNIFICANT_DIP_PENALTY * rows.shape[1] * insignificance.sum()
        - OUTLIER_PENALTY * (groups.sizes[np.unique(outlier_pairs)] < MIN_GROUP_ROWS).sum()
    )
    has_background = _has_dips_above_background(groups, group_indices, noise_rows)
    if score > 0 and not (has_background or _has_significant_dips(pairs, significances)):
        score = 0
    is_doubtful = (ratios > AMBIGUOUS_DIP_RATIO) | (significances < MIN_DIP_SIGNIFICANCE)
    doubtful_fraction = 0.0 if has_background else float(is_doubtful.mean())
    return Separation(
        gain, float(score), ratios.max(), int(is_doubtful.sum()), doubtful_fraction, float(shallowness.mean())
    )


def compare_labellings(features: np.ndarray, labellings: Mapping[int, np.ndarray]) -> dict[int, Separation]:
    """Score several partitions of the same rows, including the scatter and parsimony penalties that compare them.

    A partition that ranks first only because of the parsimony penalty merges groups that the evidence separates, so it
    is given at least one doubtful boundary.

    Args:
        features: (n, p) rows.
        labellings: The (n,) labels of each partition, by key.

    Returns:
        The measures of each partition that has at least two groups, by key.
    """
    fits = {key: fit for key, labels in labellings.items() if (fit := compute_separation(features, labels))}
    if not fits:
        return {}
    ks = np.array([len(np.unique(labellings[key])) for key in fits])
    _, scores, _, n_doubtful, doubtful_fractions, shallowness = np.array(list(fits.values())).T
    penalty_weights = SCATTER_PENALTY_WEIGHT + DOUBTFUL_SCATTER_PENALTY_WEIGHT * doubtful_fractions
    penalties = penalty_weights * _compute_excess_scatter(features, [labellings[key] for key in fits], ks)
    best = (scores - penalties).argmax()
    scores = np.minimum(scores, scores * (ks / 2) ** -min(shallowness[best], MAX_PARSIMONY_EXPONENT)) - penalties
    if (k := ks[scores.argmax()]) < ks[best]:
        n_doubtful = np.maximum(n_doubtful, ks == k)
    return {
        key: fit._replace(score=float(score), n_doubtful=int(n))
        for (key, fit), score, n in zip(fits.items(), scores, n_doubtful, strict=True)
    }


def _measure_boundaries(
    groups: GaussianGroups, group_indices: np.ndarray, noise_rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the (m, 2) pairs of neighbouring groups, followed by an (m,) array for each field of `DensityDip`."""
    pairs = find_neighbour_pairs(groups, group_indices)
    return pairs, *np.array([measure_density_dip(groups, a, b, noise_rows) for a, b in pairs]).T


def _has_significant_dips(pairs: np.ndarray, significances: np.ndarray) -> bool:
    """Return whether all dips of some group are significant, or the groups' weakest dips are jointly significant."""
    min_significances = np.full(pairs.max() + 1, np.inf)
    np.minimum.at(min_significances, pairs, significances[:, None])
    min_significances = min_significances[np.unique(pairs)]
    return bool(
        max(min_significances.max(), min_significances.mean() * (len(min_significances) - 1) ** 0.5)
        >= MIN_DIP_SIGNIFICANCE
    )


def _has_dips_above_background(groups: GaussianGroups, group_indices: np.ndarray, noise_rows: np.ndarray) -> bool:
    """Return whether the widest group is a background, and all other dips are significant once it counts as noise.

    A background overlaps every group, so its own boundaries have no dips.
    """
    log_widths = np.linalg.slogdet(groups.covariances[group_indices]).logabsdet / (2 * groups.means.shape[1])
    if len(group_indices) < 3 or np.diff(np.sort(log_widths))[-1] < np.log(BACKGROUND_WIDTH_RATIO):
        return False
    widest = group_indices[log_widths.argmax()]
    _, _, significances, *_ = _measure_boundaries(
        groups, group_indices[group_indices != widest], np.r_[noise_rows, groups.rows[widest]]
    )
    return bool(significances.min() >= MIN_DIP_SIGNIFICANCE)


def _compute_excess_scatter(features: np.ndarray, labellings: Sequence[np.ndarray], ks: np.ndarray) -> np.ndarray:
    """Return each labelling's loss of log-likelihood, in nats, under a model of spherical groups.

    The loss is relative to the labelling with the minimum within-group sum of squares among those with the same k.
    """
    centred, within_ss = features - features.mean(axis=0), np.empty(len(ks))
    for i, labels in enumerate(labellings):
        label_indices = np.unique(labels, return_inverse=True)[1]
        means = (
            np.array([np.bincount(label_indices, values) for values in centred.T]).T
            / np.bincount(label_indices)[:, None]
        )
        within_ss[i] = max(((centred - means[label_indices]) ** 2).sum(), np.finfo(float).tiny)
    n_values = len(features) * np.count_nonzero(np.ptp(features, axis=0))
    return n_values / 2 * (np.log(within_ss) - np.log([within_ss[ks == k].min() for k in ks]))


def _drop_dependent_features(rows: np.ndarray) -> np.ndarray:
    """Drop from the standardised (n, p) `rows` each feature that is a linear combination of the others.

    The evidence would count such a feature twice.
    """
    triangle, order = qr(rows.T @ rows / len(rows), mode="r", pivoting=True)
    return rows[:, np.sort(order[np.abs(np.diag(triangle)) > _MIN_RESIDUAL_VARIANCE])]
