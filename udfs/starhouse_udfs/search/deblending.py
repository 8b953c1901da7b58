"""Split a detection into the clusters that it blends, and separate each cluster's body from its outskirts.

Detection only tests whether stars differ from the field, so neighbours with similar motions become one detection. This
step also models the members' positions. Mixture components are added while each raises the log likelihood enough, and a
component becomes a separate cluster if a density dip separates it from every denser component.

A component also becomes a separate cluster if its radial velocity differs clearly. The same mixture gives the factor by
which a radial velocity changes a star's odds of membership.

Here `points` and `sample` are arrays (n_stars, 10) and `components` is (n_components, 13), with the columns that
mixture.py defines. `parallax` is that of the detection, in mas.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.search import mixture
from starhouse_udfs.search import stars as columns
from starhouse_udfs.search.fit import DISPERSION_MAS_YR, MIN_PARALLAX_MAS, RICH_MEMBERS, Candidate
from starhouse_udfs.search.mixture import (
    MISSING_VARIANCE,
    MOTION_VARIANCE,
    PARALLAX,
    PARALLAX_VARIANCE,
    RADIAL,
    RADIAL_VARIANCE,
    WEIGHT,
    XX,
    XY,
    YY,
    U,
    X,
    Y,
)
from starhouse_udfs.search.sphere import compute_motion_vectors, project_on_sky
from starhouse_udfs.search.stars import MIN_SIZING_PARALLAX_MAS, compute_tangent_frame
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

MAX_SAMPLE_SIZE = 600  # members to which the mixture is fitted
MAX_TRIAL_CENTRES = 200  # members that are tried as the centre of a new component
MIN_PART_STARS = 3  # sampled members that a candidate requires to start as a component
MAX_COMPONENTS = 20  # in one mixture
MIN_LOG_LIKELIHOOD_GAIN = 12.0  # the penalty for the ten parameters of a new component
TRIAL_SCALES_PC = (0.7, 2.5)  # spatial scales of the trial components
TRIAL_DISPERSION_KM_S = 0.5  # velocity dispersion of the trial components
MAX_FITTED_TRIALS = 2  # the best trials are fitted at this many distinct positions
MIN_TRIAL_GAIN = 4.0  # log likelihood that a trial must gain before it is fitted
MIN_DISPERSION_KM_S = 0.25  # of a component's velocities
MIN_DEPTH_PC = 1.5  # of a component along the line of sight
MIN_PARALLAX_DISPERSION_MAS = 0.02  # added in quadrature to the effect of depth
MAX_DEPTH_PC = 20.0  # parallax scatter beyond this depth is attributed to measurement errors
MAX_SUPPORT_PROBABILITY = 0.999  # caps one star's contribution to the evidence

# Radial velocities.
DEFAULT_RADIAL_ERROR_KM_S = 1.0  # for a radial velocity with no error; the fitted dispersion absorbs the remainder
RADIAL_JITTER_KM_S = 1.5  # added in quadrature to a component's dispersion, for wide binaries and convective shifts
# Two components are separate clusters if their radial velocities differ by more than all three of these limits.
MIN_RADIAL_OFFSET_KM_S = 8.0  # above the systematic errors of hot stars
MIN_RADIAL_OFFSET_DISPERSIONS = 1.5  # in the sum of their dispersions
MIN_RADIAL_OFFSET_SIGMA = 5.0  # in standard errors of the difference
RADIAL_SPLIT_QUANTILES = (0.15, 0.85)  # of a component's radial velocities, at which its two halves start

# Between two clusters, the mixture density must fall below MAX_SADDLE_RATIO times the lower peak. The mixture is
# smoothed first, so that a chance concentration of a few stars is not a peak.
MAX_SADDLE_RATIO = 0.5
SMOOTHING_KM_S = 0.1  # kernel width in velocity
SMOOTHING_PC = 0.5  # kernel width in position
PATH_FRACTIONS = np.linspace(0, 1, 21)[:, None]  # (21, 1) points on the segment between two centres

# Star counts in slices of a cylinder between the two centres must confirm the dip.
MIN_DIP_SIGMA = 2.7  # significance of the dip
# This lower threshold applies to components that are too far apart to be one body, and to a component with more
# stars than the peak that it would join.
RELAXED_MIN_DIP_SIGMA = 1.2
CYLINDER_RADIUS_SIGMA = 3.0  # in standard deviations of the component
SLICE_HALF_WIDTH_SIGMA = 1.3  # in standard deviations of the component

# A component that is below both of these limits is substructure in its neighbour's tail, and not a cluster.
SUBSTRUCTURE_MAX_WEIGHT_RATIO = 0.2  # its stars over the neighbour's
SUBSTRUCTURE_MAX_MOTION_OFFSET = 1.5  # in dispersions of the neighbour

# The radius of a cluster's body is a generous estimate of its tidal radius.
MIN_BODY_RADIUS_PC = 10.0
BODY_RADIUS_SCALE_PC = 2.0  # multiplies the cube root of the member count

# Distant field stars that are visible through a gap in the dust have dispersions above both of these limits.
FIELD_LIKE_DISPERSION_MAS_YR = 0.33
FIELD_LIKE_DISPERSION_KM_S = 5.5
# A few globular clusters exceed them too, but are rich and centrally concentrated: the radius that contains 25% of
# their stars, over the radius that contains 75%, is below this. The ratio is 0.33 for a Plummer sphere and 0.58 for a
# uniform disc.
MAX_CONCENTRATED_RADIUS_RATIO = 0.48


@dataclass
class ReportedCluster:
    """A cluster after deblending, with one array entry for each star that may belong to it."""

    rows: np.ndarray  # indices into Sky.stars
    probability: np.ndarray
    is_tail: np.ndarray
    evidence: float  # log likelihood ratio
    dispersion: float  # mas/yr
    parallax: float  # mas
    flags: dict[str, bool] = field(default_factory=dict)

    @property
    def members(self) -> np.ndarray:
        """The rows of the probable members, excluding tails."""
        return self.rows[(self.probability >= MEMBER_PROBABILITY) & ~self.is_tail]


def compute_body_radius_pc(n_members: float) -> float:
    """Return the radius beyond which the stars of a cluster with `n_members` members count as its outskirts."""
    return max(MIN_BODY_RADIUS_PC, BODY_RADIUS_SCALE_PC * n_members ** (1 / 3))


def deblend_detection(
    stars: np.ndarray,
    radial: np.ndarray,
    rows: np.ndarray,
    probability: np.ndarray,
    parts: list[Candidate],
    min_evidence: float,
    min_members: int,
) -> tuple[list[ReportedCluster], np.ndarray]:
    """Return the clusters in one detection, and the likelihood ratios of its stars' radial velocities.

    Args:
        stars: The star matrix (n_stars, 13).
        radial: Radial velocities and their errors (n_stars, 2) in km/s, or NaN.
        rows: Sorted indices (n,) of the detection's stars in `stars`.
        probability: Their membership probabilities (n,), from astrometry alone.
        parts: The candidates that form the detection, strongest first.
        min_evidence: The log likelihood ratio that a separate cluster requires.
        min_members: The member count that a separate cluster requires.

    Returns:
        The clusters, which all have `rows` and divide `probability` among them; and the factors (n,) by which the
        radial velocities multiply the odds of membership in the detection.
    """
    primary = parts[0]
    member_indices = np.flatnonzero(probability >= MEMBER_PROBABILITY)
    if len(member_indices) < min_members:
        return [], np.ones(len(rows))
    points = _build_points(stars[rows].astype(float), radial[rows], probability, primary)
    sample_indices = member_indices[:: 1 + len(member_indices) // MAX_SAMPLE_SIZE]
    sample, part_fractions = points[sample_indices], _compute_part_fractions(rows, parts)
    components, gains = _fit_single_component(sample, primary.parallax), np.empty(0)
    is_field_like = _is_field_like(sample, components[0], len(member_indices), primary.parallax)
    if len(member_indices) >= 2 * min_members and not is_field_like:
        if len(parts) > 1:
            components = _fit_part_components(sample, part_fractions[sample_indices].argmax(axis=1), primary.parallax)
        components, gains = _grow_mixture(sample, components, primary.parallax)
    responsibilities, radial_ratio, radial_mean_variances = _compute_responsibilities(points, components)
    part_evidence = np.array([part.evidence for part in parts])
    evidence = _divide_evidence(probability, responsibilities, part_fractions, part_evidence, gains, min_evidence)
    n_members = np.bincount(responsibilities[member_indices].argmax(axis=1), minlength=len(components))
    peak_by_component = _assign_peaks(
        sample,
        components,
        (evidence >= min_evidence) & (n_members >= min_members),
        _compare_radial_velocities(components, radial_mean_variances),
        primary.parallax,
    )
    peaks, clusters = np.unique(peak_by_component), []
    for peak in peaks:
        belongs_to_peak = peak_by_component == peak
        responsibility = responsibilities[:, belongs_to_peak].sum(axis=1)
        separation_pc = np.hypot(*(points[:, :U] - components[peak, :U]).T)
        is_tail = (separation_pc > compute_body_radius_pc(n_members[belongs_to_peak].sum())) & (
            responsibilities[:, peak] < responsibility / 2
        )
        if len(peaks) == 1:
            fitted_values = primary.evidence, primary.dispersion, primary.parallax
        else:
            body_weights = (probability * ~is_tail) @ responsibilities * belongs_to_peak
            body = np.average(components, axis=0, weights=body_weights)
            fitted_values = (
                evidence[belongs_to_peak].sum(),
                math.sqrt(body[MOTION_VARIANCE]),
                max(body[PARALLAX], MIN_PARALLAX_MAS),
            )
        flags = {"is_blended": len(peaks) > 1, "has_suspect_field": is_field_like}
        clusters.append(ReportedCluster(rows, probability * responsibility, is_tail, *fitted_values, flags))
    return clusters, radial_ratio


def _compute_part_fractions(rows: np.ndarray, parts: list[Candidate]) -> np.ndarray:
    """Return each star's probability (n, n_parts) of each of `parts`, given that it is a member of the detection."""
    signal = np.zeros((len(rows), len(parts)))
    for part_index, part in enumerate(parts):
        _, row_indices, part_indices = np.intersect1d(rows, part.rows, assume_unique=True, return_indices=True)
        signal[row_indices, part_index] = part.signal[part_indices]
    return signal / signal.sum(axis=1, keepdims=True)


def _compute_responsibilities(points: np.ndarray, components: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Assign the stars to the components, with a leave-one-out correction of the radial velocities.

    Returns each member's probability of each component (n, n_components); the mixture-to-field likelihood ratio of its
    radial velocity (n,); and the variance of each component's mean radial velocity (n_components,).
    """
    density = mixture.compute_densities(points, components)
    ratios, mean_variances = mixture.compute_radial_ratios(
        points, components, density / density.sum(axis=1, keepdims=True)
    )
    astrometric_density = mixture.compute_densities(_omit_radial_velocities(points), components)
    density = astrometric_density * ratios
    total_density = density.sum(axis=1)
    return density / total_density[:, None], total_density / astrometric_density.sum(axis=1), mean_variances


def _omit_radial_velocities(points: np.ndarray) -> np.ndarray:
    astrometric_points = points.copy()
    astrometric_points[:, RADIAL_VARIANCE] = MISSING_VARIANCE
    return astrometric_points


def _divide_evidence(
    probability: np.ndarray,
    responsibilities: np.ndarray,
    part_fractions: np.ndarray,
    part_evidence: np.ndarray,
    gains: np.ndarray,
    min_evidence: float,
) -> np.ndarray:
    """Return each component's log likelihood ratio (n_components,).

    A star adds log(1 + odds) = -log(1 - probability) to the log likelihood ratio, so each part's evidence is divided
    among the components in proportion to these terms. The last components were added by `_grow_mixture`, and also
    receive their `gains`. The others started from parts, each of which has already passed `min_evidence`.
    """
    support = probability * -np.log1p(-np.minimum(probability, MAX_SUPPORT_PROBABILITY))
    support_by_part = (part_fractions.T * support) @ responsibilities + 1e-12
    evidence = part_evidence @ (support_by_part / support_by_part.sum(axis=1, keepdims=True))
    initial_count = len(evidence) - len(gains)
    return np.concatenate([np.maximum(evidence[:initial_count], min_evidence), evidence[initial_count:] + gains])


def _compare_radial_velocities(components: np.ndarray, mean_variances: np.ndarray) -> np.ndarray:
    """Return whether each pair (n_components, n_components) has the radial velocities of different clusters."""
    offset = np.abs(np.subtract.outer(components[:, RADIAL], components[:, RADIAL]))
    dispersions = np.sqrt(components[:, RADIAL_VARIANCE])
    return (
        (offset > MIN_RADIAL_OFFSET_KM_S)
        & (offset > MIN_RADIAL_OFFSET_DISPERSIONS * np.add.outer(dispersions, dispersions))
        & (offset > MIN_RADIAL_OFFSET_SIGMA * np.sqrt(np.add.outer(mean_variances, mean_variances)))
    )


def _is_field_like(sample: np.ndarray, component: np.ndarray, n_members: int, parallax: float) -> bool:
    """Return whether the members have the dispersion of field stars, and do not resemble a globular cluster."""
    min_dispersion = max(
        FIELD_LIKE_DISPERSION_MAS_YR,
        FIELD_LIKE_DISPERSION_KM_S * max(parallax, MIN_SIZING_PARALLAX_MAS) / KM_S_PER_AU_YR,
    )
    inner_radius, outer_radius = np.quantile(np.hypot(*(sample[:, :U] - component[:U]).T), [0.25, 0.75])
    return bool(
        component[MOTION_VARIANCE] > min_dispersion**2
        and (n_members < RICH_MEMBERS or inner_radius > MAX_CONCENTRATED_RADIUS_RATIO * outer_radius)
    )


def _build_points(stars: np.ndarray, radial: np.ndarray, probability: np.ndarray, primary: Candidate) -> np.ndarray:
    """Convert rows of the star matrix, and their radial velocities and errors (n, 2), to mixture points (n, 10).

    Motions become residuals from the cluster's space velocity, projected at each star's position and distance.
    """
    directions, parallax, parallax_variance = stars[:, :3], stars[:, columns.PARALLAX], stars[:, columns.C00]
    frame = compute_tangent_frame(probability @ directions)
    # The parallax variance in excess of the errors (mas^2) measures the cluster's depth. Each parallax is shrunk
    # towards the cluster's by the fraction of its total variance that is intrinsic, which gives the posterior mean.
    intrinsic_variance = np.average(
        (parallax - primary.parallax) ** 2 - parallax_variance, weights=probability / parallax_variance
    )
    intrinsic_variance = np.clip(intrinsic_variance, 0, (MAX_DEPTH_PC * primary.parallax**2 / 1000) ** 2)
    shrinkage = intrinsic_variance / (intrinsic_variance + parallax_variance)
    parallax_ratio = 1 + shrinkage * (parallax / primary.parallax - 1)
    expected_motion = parallax_ratio[:, None] * project_on_sky(primary.motion, directions)
    motion = compute_motion_vectors(stars) - expected_motion
    motion_variance = stars[:, columns.C11] + stars[:, columns.C22]
    motion_variance += (expected_motion**2).sum(axis=1) * shrinkage * parallax_variance / primary.parallax**2
    position_pc = directions @ frame[:2].T * 1000 / max(primary.parallax, MIN_SIZING_PARALLAX_MAS)
    radial_residual, radial_variance = _compute_radial_residuals(directions, radial, probability, primary)
    return np.column_stack(
        [
            position_pc,
            motion @ frame[:2].T,
            parallax,
            radial_residual,
            0.5 * motion_variance,
            parallax_variance,
            radial_variance,
            probability,
        ]
    )


def _compute_radial_residuals(
    directions: np.ndarray, radial: np.ndarray, probability: np.ndarray, primary: Candidate
) -> tuple[np.ndarray, np.ndarray]:
    """Return the radial velocities (n,) relative to the members' median in km/s, and their error variances (n,).

    The perspective term, the projection of the cluster's tangential velocity on each line of sight, is subtracted.
    """
    is_measured = np.isfinite(radial[:, 0])
    if not is_measured.any():
        return np.zeros(len(radial)), np.full(len(radial), MISSING_VARIANCE)
    tangential_km_s = project_on_sky(primary.motion, primary.centre[None])[0] * KM_S_PER_AU_YR / primary.parallax
    residual = radial[:, 0] - directions @ tangential_km_s
    residual -= np.quantile(residual[is_measured], 0.5, weights=probability[is_measured], method="inverted_cdf")
    error = np.where(radial[:, 1] > 0, radial[:, 1], DEFAULT_RADIAL_ERROR_KM_S)
    return np.where(is_measured, residual, 0.0), np.where(is_measured, error**2, MISSING_VARIANCE)


def _create_component(parallax: float, dispersion_km_s: float, scale_pc: float) -> np.ndarray:
    """Return a circular component (13,) at the origin, with weight 1."""
    component = np.zeros(YY + 1)
    component[MOTION_VARIANCE] = (dispersion_km_s * parallax / KM_S_PER_AU_YR) ** 2 + DISPERSION_MAS_YR**2
    component[PARALLAX_VARIANCE] = (scale_pc * parallax**2 / 1000) ** 2 + MIN_PARALLAX_DISPERSION_MAS**2
    component[RADIAL_VARIANCE] = dispersion_km_s**2 + RADIAL_JITTER_KM_S**2
    component[WEIGHT], component[XX], component[YY] = 1.0, scale_pc**2, scale_pc**2
    return component


def _fit_single_component(sample: np.ndarray, parallax: float) -> np.ndarray:
    """Fit a mixture of one component (1, 13), starting from the medians of `sample`."""
    components = _create_component(
        parallax, TRIAL_DISPERSION_KM_S, float(np.median(np.hypot(sample[:, X], sample[:, Y]))) + 1
    )[None]
    components[0, :MOTION_VARIANCE] = np.median(sample[:, :MOTION_VARIANCE], axis=0)
    if len(measured := _select_radial_velocities(sample)):
        components[0, RADIAL] = np.median(measured)
    mixture.fit_components(sample, components, _create_component(parallax, MIN_DISPERSION_KM_S, MIN_DEPTH_PC))
    return components


def _select_radial_velocities(sample: np.ndarray) -> np.ndarray:
    return sample[sample[:, RADIAL_VARIANCE] < MISSING_VARIANCE, RADIAL]


def _fit_part_components(sample: np.ndarray, part_indices: np.ndarray, parallax: float) -> np.ndarray:
    """Return one component for the stars of each part, given each star's most probable part in `part_indices`."""
    star_counts = np.bincount(part_indices)
    retained_parts = np.flatnonzero(star_counts >= min(MIN_PART_STARS, int(star_counts.max())))
    components = np.vstack([_fit_single_component(sample[part_indices == part], parallax) for part in retained_parts])
    components[:, WEIGHT] = star_counts[retained_parts] / star_counts[retained_parts].sum()
    return components


def _grow_mixture(sample: np.ndarray, components: np.ndarray, parallax: float) -> tuple[np.ndarray, np.ndarray]:
    """Add components while each raises the log likelihood by more than MIN_LOG_LIKELIHOOD_GAIN.

    Returns the components, and the gain in excess of that penalty of each one that was appended.
    """
    min_component = _create_component(parallax, MIN_DISPERSION_KM_S, MIN_DEPTH_PC)
    log_likelihood = mixture.fit_components(sample, components, min_component)
    centres = sample[:: 1 + len(sample) // MAX_TRIAL_CENTRES, :MOTION_VARIANCE]
    trials = np.repeat(
        [_create_component(parallax, TRIAL_DISPERSION_KM_S, scale) for scale in TRIAL_SCALES_PC], len(centres), axis=0
    )
    trials[:, :MOTION_VARIANCE] = np.tile(centres, (len(TRIAL_SCALES_PC), 1))
    gains = []
    while len(components) < MAX_COMPONENTS:
        for proposal in _propose_mixtures(sample, components, trials):
            new_log_likelihood = mixture.fit_components(sample, proposal, min_component)
            if new_log_likelihood > log_likelihood + MIN_LOG_LIKELIHOOD_GAIN:
                gains.append(new_log_likelihood - log_likelihood - MIN_LOG_LIKELIHOOD_GAIN)
                components, log_likelihood = proposal, new_log_likelihood
                break
        else:
            break
    return components, np.array(gains)


def _propose_mixtures(sample: np.ndarray, components: np.ndarray, trials: np.ndarray) -> Iterator[np.ndarray]:
    """Yield mixtures with one more component: first the best trials, then splits in radial velocity and in position."""
    density = mixture.compute_densities(sample, components)
    gains = mixture.compute_trial_gains(sample, density.sum(axis=1), trials)
    for _ in range(MAX_FITTED_TRIALS):
        if gains.max() < MIN_TRIAL_GAIN:
            break
        proposal = np.vstack([components, trials[np.argmax(gains)]])
        proposal[:-1, WEIGHT] *= 1 - proposal[-1, WEIGHT]
        gains[np.hypot(*(trials[:, :U] - proposal[-1, :U]).T) < 2 * _compute_sizes_pc(proposal)[-1]] = 0
        yield proposal
    for index in range(len(components)):
        measured = _select_radial_velocities(sample[density.argmax(axis=1) == index])
        if len(measured) and np.ptp(halves := np.quantile(measured, RADIAL_SPLIT_QUANTILES)) > MIN_RADIAL_OFFSET_KM_S:
            proposal = np.vstack([components, components[index]])
            proposal[[index, -1], RADIAL], proposal[[index, -1], RADIAL_VARIANCE] = halves, trials[0, RADIAL_VARIANCE]
            proposal[[index, -1], WEIGHT] /= 2
            yield proposal
    is_wide = (_compute_sizes_pc(components) > TRIAL_SCALES_PC[-1]) & (
        components[:, WEIGHT] * len(sample) > 2 * MIN_LOG_LIKELIHOOD_GAIN
    )
    for wide_index in np.flatnonzero(is_wide & (len(components) > 1)).tolist():
        for axis in (X, Y):
            proposal = np.vstack([components, components[wide_index]])
            proposal[[wide_index, -1], axis] += np.array([-1, 1]) * math.sqrt(components[wide_index, (XX, YY)[axis]])
            proposal[[wide_index, -1], WEIGHT:] /= 2
            yield proposal


def _compute_sizes_pc(components: np.ndarray) -> np.ndarray:
    """Return the geometric mean of the semi-axes of each component's ellipse."""
    return (components[:, XX] * components[:, YY] - components[:, XY] ** 2) ** 0.25


def _assign_peaks(
    sample: np.ndarray,
    components: np.ndarray,
    is_significant: np.ndarray,
    has_radial_offset: np.ndarray,
    parallax: float,
) -> np.ndarray:
    """Return the index (n_components,) of the component at the density peak to which each component belongs.

    Components are visited in order of decreasing density, those with `is_significant` first. Each joins the earlier
    component to which its saddle density is highest, unless a significant dip separates the two. A significant
    component never joins one for which `has_radial_offset` (n_components, n_components) is set.
    """
    components = components.copy()
    variance_columns = [MOTION_VARIANCE, PARALLAX_VARIANCE, XX, YY]
    components[:, variance_columns] += _create_component(parallax, SMOOTHING_KM_S, SMOOTHING_PC)[variance_columns]
    centres = _omit_radial_velocities(np.tile(np.median(sample, axis=0), (len(components), 1)))
    centres[:, :MOTION_VARIANCE] = components[:, :MOTION_VARIANCE]
    peak_density = mixture.compute_densities(centres, components).sum(axis=1)
    order = np.lexsort((-peak_density, ~is_significant))
    peak_by_component = np.arange(len(components))
    for rank, component in enumerate(order[1:], 1):
        neighbours = order[:rank][~(has_radial_offset[component, order[:rank]] & is_significant[component])]
        if not len(neighbours):
            continue
        paths = (centres[component] + PATH_FRACTIONS * (centres[denser] - centres[component]) for denser in neighbours)
        saddle_densities = [mixture.compute_densities(path, components).sum(axis=1).min() for path in paths]
        neighbour = neighbours[np.argmax(saddle_densities)]
        has_density_dip = max(saddle_densities) < MAX_SADDLE_RATIO * peak_density[component]
        is_far = math.dist(components[component, :U], components[neighbour, :U]) > MIN_BODY_RADIUS_PC
        weight_ratio = (
            components[component, WEIGHT] / components[peak_by_component == peak_by_component[neighbour], WEIGHT].sum()
        )
        motion_offset = math.dist(*components[[component, neighbour], U:PARALLAX]) / math.sqrt(
            components[neighbour, MOTION_VARIANCE]
        )
        is_substructure = (
            weight_ratio < SUBSTRUCTURE_MAX_WEIGHT_RATIO and motion_offset < SUBSTRUCTURE_MAX_MOTION_OFFSET
        )
        is_separable = has_density_dip and is_significant[component] and not is_substructure
        dip_sigma = _compute_dip_sigma(sample, components[component], components[neighbour]) if is_separable else 0
        if dip_sigma < (RELAXED_MIN_DIP_SIGMA if is_far or weight_ratio > 1 else MIN_DIP_SIGMA):
            peak_by_component[component] = peak_by_component[neighbour]
    return peak_by_component


def _compute_dip_sigma(sample: np.ndarray, component: np.ndarray, other: np.ndarray) -> float:
    """Return the significance, in standard deviations, of the fall in star counts from `component` towards `other`.

    The mixture density alone is unreliable, because a mixture covers a uniform patch of stars, such as a narrow cone,
    with several peaks. Stars are therefore counted in slices of a cylinder between the two centres, in five dimensions
    scaled by the standard deviations of `component`.
    """
    sky_whitening = np.linalg.inv(np.linalg.cholesky(component[[[XX, XY], [XY, YY]]]))
    kinematic_scale = np.sqrt(
        (np.median(sample, axis=0) + component[:XX])[[MOTION_VARIANCE, MOTION_VARIANCE, PARALLAX_VARIANCE]]
    )
    offsets = np.vstack([sample[:, :RADIAL], other[:RADIAL]]) - component[:RADIAL]
    offsets = np.hstack([offsets[:, :U] @ sky_whitening.T, offsets[:, U:] / kinematic_scale])
    length = np.linalg.norm(offsets[-1])
    axial_offset = offsets[:-1] @ offsets[-1] / length
    is_in_cylinder = (offsets[:-1] ** 2).sum(axis=1) - axial_offset**2 < CYLINDER_RADIUS_SIGMA**2
    counts = (np.abs(axial_offset[is_in_cylinder] - PATH_FRACTIONS * length) < SLICE_HALF_WIDTH_SIGMA) @ sample[
        is_in_cylinder, WEIGHT
    ]
    # Twice the log likelihood ratio of two Poisson rates against a common rate is chi-square with one degree of
    # freedom, so its square root is in standard deviations.
    peak_and_dip = np.array([counts[0], counts.min()]) + 1e-9
    return math.sqrt(max(2 * peak_and_dip @ np.log(peak_and_dip / peak_and_dip.mean()), 0))
