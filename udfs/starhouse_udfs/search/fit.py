"""Fit one candidate against the field by EM, with priors on the size, shape and dispersion of a star cluster.

likelihood.py defines the model and the parameter vector `theta`.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from starhouse_udfs.astrometry import KM_S_PER_AU_YR
from starhouse_udfs.kernels.simd import LANE_COUNT, allocate_blocks, flatten_blocks
from starhouse_udfs.search import likelihood
from starhouse_udfs.search.likelihood import (
    CENTRE_X,
    CENTRE_Y,
    LOG_CORE,
    LOG_MOTION_VARIANCE,
    LOG_ODDS,
    MEAN_PARALLAX,
    MOTION,
    N_PARAMETERS,
    SIGNAL,
    SLOPE,
)
from starhouse_udfs.search.seeds import Seed
from starhouse_udfs.search.stars import BIN, MIN_SIZING_PARALLAX_MAS, N_BINS, compute_tangent_frame
from starhouse_udfs.search.window import BACKGROUND, DENSITY, EXCESS, Sky, Window

# Priors and bounds of an open cluster.
TYPICAL_CORE_PC = 2.0  # core radius
MAX_CORE_PC = 8.0  # upper bound of the core radius
MIN_CORE_PC = 0.2  # lower bound of the core radius
DISPERSION_KM_S = 0.45  # typical intrinsic dispersion
DISPERSION_MAS_YR = 0.04  # added in quadrature, to allow for underestimated errors
MAX_DISPERSION_KM_S = 2.0  # upper bound of the intrinsic term
MAX_DISPERSION_MAS_YR = 0.3  # upper bound of the error term
# A compact candidate has tighter bounds. A wider or shallower profile can also fit the association around a cluster,
# and then absorbs the other clusters in it.
MAX_COMPACT_CORE_PC = 4.0
MIN_COMPACT_SLOPE = 2.0  # a Plummer profile
MAX_COMPACT_MEMBERS = 400  # a richer candidate determines its own profile, and is exempt
# A candidate with more members, which outnumbers the field at its centre, may be a globular cluster. Its bounds on
# dispersion and core radius are then raised.
GLOBULAR_MEMBERS = 500
MAX_GLOBULAR_DISPERSION_MAS_YR = 1.0
RICH_MEMBERS = 200  # above this member count, crowding can affect a cluster's core
# Above about this many stars per steradian (150,000 per square degree), Gaia misses faint stars and fits others poorly.
CROWDING_DENSITY_PER_SR = 5e8
RADIAL_VELOCITY_PRIOR_KM_S = 40.0  # standard deviation; only perspective constrains the radial velocity
MIN_PARALLAX_MAS = 0.12  # the priors convert sizes to angles at no more than 8 kpc
MAX_PARALLAX_MAS = 30.0  # the priors convert sizes to angles at no less than 33 pc

# At a cluster's parallax and motion, the null hypothesis lets the field exceed its model by these multiples of itself.
MAX_BROAD_EXCESS = 2.0  # for an excess that is broader than the cluster in parallax and motion
MAX_NARROW_EXCESS = 1.5  # for an excess with the cluster's own distribution
EXCESS_WIDTH_RATIO = 3.0  # width in motion of the broad excess, over that of the cluster
MAGNITUDE_PRIOR_COUNT = 12.0  # pseudo-members that shrink the cluster's magnitude distribution to the field's

# The radius of the fitting window.
WINDOW_CORES = 8.0  # default, in core radii
MAX_HALO_RADIUS_PC = 20.0  # limit of the extension for a rich cluster
MAX_WINDOW_RADIUS_RAD = 0.6

# The shape of the cluster's distributions.
NU = 12.0  # typical degrees of freedom of the Student-t
MIN_NU = 6.0
MAX_NU = 60.0
PROFILE_SLOPE = (2.0, 1.3, 3.0)  # (typical, min, max); 1 is a King profile and 2 is a Plummer profile

# The optimiser.
FIXED_PARAMETER_PRECISION = 1e12  # large enough to make a parameter's step zero
TOLERANCE = 0.1  # EM has converged when the log likelihood changes by less than this
MAX_CENTRE_SHIFT_CORES = 1.0  # the window is rebuilt when the centre has moved by more core radii
MAX_LOG_CORE_CHANGE = 0.5  # the window is rebuilt when the log core radius has changed by more
# A candidate at the upper bound of dispersion, with less evidence per member than this, is a field population.
MIN_EVIDENCE_PER_MEMBER = 2
MIN_LEAVE_ONE_OUT_PROBABILITY = 0.03  # less probable stars get no leave-one-out correction
MAX_LEAVE_ONE_OUT_CORRECTION = 2.0  # in log odds
# The standard deviation of the Gaussian prior of each entry of theta, or 0 for a flat prior.
PRIOR_WIDTH = np.array([0, 0, 0, 0.6, 0.25, 0.25, 0.3, 0, 0, 0, 0, 1.2, 0.8, 0.25, 0.5])
# The maximum change of each entry of theta in one iteration. The centre's is in core radii.
MAX_STEP = np.array([1, 0.5, 0.5, 0.35, 0.2, 0.2, 0.2, np.inf, np.inf, np.inf, np.inf, 1, 1, 0.5, 0.5])
PRECISION = np.divide(1.0, PRIOR_WIDTH**2, out=np.zeros(N_PARAMETERS), where=PRIOR_WIDTH > 0)


@dataclass
class Candidate:
    """The parameters of one cluster candidate, and the results of its latest fit."""

    frame: np.ndarray  # (3, 3) east, north and outward unit vectors at the origin of the centre's coordinates
    theta: np.ndarray  # (N_PARAMETERS,) see likelihood.py
    is_overdensity: bool  # whether it was seeded from an overdensity on the sky
    uses_magnitudes: bool  # false where crowding hides faint stars and so biases the magnitude distribution
    is_compact: bool = False  # whether MAX_COMPACT_CORE_PC and MIN_COMPACT_SLOPE apply, unless it is rich
    magnitude_ratio: np.ndarray = field(default_factory=lambda: np.ones(N_BINS))
    excess: float = 0.0  # weight of the broad nuisance component g
    evidence: float = 0.0  # log likelihood ratio against the null hypothesis, minus the priors' penalty
    prominence: float = 0.0  # about ten times the odds of a star with exactly the cluster's position and motion
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # (n,) rows of the possible members
    signal: np.ndarray = field(default_factory=lambda: np.empty(0))  # (n,) odds times density, w c
    curvature: tuple[np.ndarray, ...] = ()  # score blocks, information matrix, and members per magnitude bin
    excess_density: np.ndarray = field(default_factory=lambda: np.empty(0))  # (n,) excess * g
    probability: np.ndarray = field(default_factory=lambda: np.empty(0))
    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))  # row range of each window cell

    @property
    def centre(self) -> np.ndarray:
        """The ICRS unit vector (3,) of the centre."""
        x, y = self.theta[CENTRE_X], self.theta[CENTRE_Y]
        return np.array([x, y, math.sqrt(max(1 - x * x - y * y, 0.0))]) @ self.frame

    @property
    def is_rich(self) -> bool:
        """Whether it has more than RICH_MEMBERS members and outnumbers the field at its centre."""
        return bool(self.theta[LOG_ODDS] > 0 and self.probability.sum() > RICH_MEMBERS)

    @property
    def core(self) -> float:
        """The core radius, in radians."""
        return math.exp(self.theta[LOG_CORE])

    @property
    def parallax(self) -> float:
        """The mean parallax in mas, at least MIN_PARALLAX_MAS."""
        return max(self.theta[MEAN_PARALLAX], MIN_PARALLAX_MAS)

    @property
    def motion(self) -> np.ndarray:
        """The space velocity as an ICRS vector (3,), in mas/yr at the cluster's distance."""
        return self.theta[MOTION:LOG_MOTION_VARIANCE] @ self.frame

    @property
    def dispersion(self) -> float:
        """The proper motion dispersion along one axis, in mas/yr."""
        return math.exp(0.5 * self.theta[LOG_MOTION_VARIANCE])


def initialise_candidate(sky: Sky, seed: Seed, sky_density: float) -> Candidate:
    """Return an unfitted candidate for `seed`. `sky_density` is in stars per steradian at the seed."""
    theta, lower_bounds, upper_bounds = _compute_prior(max(seed.parallax, MIN_PARALLAX_MAS))
    theta[LOG_ODDS] = math.log(2 * seed.n_members / min(sky_density * math.pi * seed.radius**2, len(sky.stars)))
    frame = compute_tangent_frame(sky.stars[seed.star, :3].astype(float))
    theta[LOG_CORE] = math.log(0.7 * seed.radius)
    theta[MEAN_PARALLAX] = seed.parallax
    theta[MOTION:LOG_MOTION_VARIANCE] = frame @ seed.motion
    theta = theta.clip(lower_bounds, upper_bounds)
    if seed.dispersion:
        theta[LOG_MOTION_VARIANCE] = 2 * math.log(seed.dispersion)
    return Candidate(
        frame, theta, bool(seed.dispersion), not (seed.dispersion and sky_density > CROWDING_DENSITY_PER_SR)
    )


def _compute_prior(parallax: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the prior mean, lower bounds and upper bounds of `theta` for a cluster at `parallax` (mas)."""
    radians_per_pc = min(parallax, MAX_PARALLAX_MAS) / 1000
    mas_yr_per_km_s = parallax / KM_S_PER_AU_YR
    unbounded = (0.0, -np.inf, np.inf)
    typical_log_variance = 2 * math.log(math.hypot(DISPERSION_KM_S * mas_yr_per_km_s, DISPERSION_MAS_YR))
    max_core = MAX_CORE_PC * max(radians_per_pc, MIN_SIZING_PARALLAX_MAS / 1000)
    # Each row is (mean, lower bound, upper bound), in the order of the parameter indices in likelihood.py.
    table = (
        (0.0, -30.0, 9.0),
        unbounded,
        unbounded,
        (math.log(TYPICAL_CORE_PC * radians_per_pc), math.log(MIN_CORE_PC * radians_per_pc), math.log(max_core)),
        (0.0, -2.0, 2.0),
        (0.0, -2.0, 2.0),
        PROFILE_SLOPE,
        *(unbounded,) * 4,
        (
            typical_log_variance,
            typical_log_variance - 4,
            2 * math.log(math.hypot(MAX_DISPERSION_KM_S * mas_yr_per_km_s, MAX_DISPERSION_MAS_YR)),
        ),
        (0.0, -4.0, 2.0),
        (0.0, -1.0, 1.5),
        (math.log(NU), math.log(MIN_NU), math.log(MAX_NU)),
    )
    prior_mean, lower_bounds, upper_bounds = np.array(table).T
    return prior_mean.copy(), lower_bounds, upper_bounds


def _build_candidate_window(sky: Sky, candidate: Candidate, radius_cores: float) -> Window:
    """Move the candidate's frame to its present centre, and return the window around it."""
    motion, candidate.frame = candidate.motion, compute_tangent_frame(candidate.centre)
    candidate.theta[MOTION:LOG_MOTION_VARIANCE] = candidate.frame @ motion
    candidate.theta[CENTRE_X] = candidate.theta[CENTRE_Y] = 0.0
    core, parallax = candidate.core, candidate.parallax
    speed = math.sqrt(motion @ motion)
    # The excess must be broader than the cluster, whose scatter in parallax and motion grows with its depth and angular
    # size.
    parallax_width = math.hypot(0.03, (0.08 + 2 * core) * parallax)
    widths = np.array([parallax_width, EXCESS_WIDTH_RATIO * math.hypot(candidate.dispersion, 0.06, 0.6 * core * speed)])
    radius = radius_cores * max(core, 0.75 * TYPICAL_CORE_PC * parallax / 1000)
    # The odds fall as (r / core)^(-2 slope). A rich cluster, or one in a sparse field, has probable members at large
    # radii, so the window extends to where the odds of a perfectly matching star are about 0.1.
    extent = core * candidate.prominence ** (0.5 / candidate.theta[SLOPE])
    radius = min(
        max(radius, min(extent, MAX_HALO_RADIUS_PC * max(parallax, MIN_SIZING_PARALLAX_MAS) / 1000)),
        MAX_WINDOW_RADIUS_RAD,
    )
    return sky.build_window(candidate.frame, core, radius, candidate.theta[MEAN_PARALLAX:LOG_MOTION_VARIANCE], widths)


def fit_candidate(sky: Sky, candidate: Candidate, iterations: int, radius_cores: float = WINDOW_CORES) -> None:
    """Update `candidate` with up to `iterations` EM iterations, in a window of `radius_cores` that follows it."""
    while iterations > 0:
        iterations = _run_em_in_window(candidate, _build_candidate_window(sky, candidate, radius_cores), iterations)


def _run_em_in_window(candidate: Candidate, window: Window, iterations: int) -> int:
    """Run EM in one window, and store the results in `candidate`.

    The M step is one damped Fisher scoring step: it solves (information + prior precision + damping) step = gradient of
    the log posterior, and scales the step down to MAX_STEP.

    Returns the number of iterations that remain if the candidate has moved too far for the window's cells, else 0.
    """
    prior_mean, lower_bounds, upper_bounds = _compute_prior(candidate.parallax)
    if candidate.is_overdensity or (candidate.theta[LOG_ODDS] > 1 and candidate.probability.sum() > GLOBULAR_MEMBERS):
        upper_bounds[LOG_MOTION_VARIANCE] = max(
            upper_bounds[LOG_MOTION_VARIANCE], 2 * math.log(MAX_GLOBULAR_DISPERSION_MAS_YR)
        )
        upper_bounds[LOG_CORE] += 1
    elif candidate.is_compact and candidate.probability.sum() <= MAX_COMPACT_MEMBERS:
        upper_bounds[LOG_CORE] += math.log(MAX_COMPACT_CORE_PC / MAX_CORE_PC)
        lower_bounds[SLOPE] = MIN_COMPACT_SLOPE
    theta, precision = candidate.theta, np.diag(PRECISION)
    precision[MOTION + 2, MOTION + 2] = (RADIAL_VELOCITY_PRIOR_KM_S * candidate.parallax / KM_S_PER_AU_YR) ** -2
    step_units = np.ones(N_PARAMETERS)
    step_units[CENTRE_X] = step_units[CENTRE_Y] = candidate.core
    damped_precision, max_step = precision + np.diag(0.2 / step_units**2 / MAX_STEP**2 + 1e-6), MAX_STEP * step_units
    if candidate.is_overdensity:
        # Where a cluster outnumbers the field everywhere, the conditional likelihood barely constrains its centre. The
        # centre therefore stays at the overdensity's position.
        damped_precision[CENTRE_X, CENTRE_X] = damped_precision[CENTRE_Y, CENTRE_Y] = (
            FIXED_PARAMETER_PRECISION / candidate.core**2
        )
    scores = allocate_blocks(len(window.rows), SIGNAL + 1)
    previous_log_ratio, initial_log_core, remaining_iterations = -np.inf, theta[LOG_CORE], 0
    for iteration in range(iterations + 1):
        log_ratio, excess_factor, log_contrast, gradient, information, members_by_magnitude = likelihood.run_e_step(
            *window[:2], theta, candidate.excess, candidate.magnitude_ratio, scores
        )
        members_by_magnitude += MAGNITUDE_PRIOR_COUNT * window.magnitude_fractions
        offset, max_excess = theta - prior_mean, MAX_BROAD_EXCESS * math.exp(-log_contrast)
        prior_gradient = precision @ offset
        log_ratio += (
            MAGNITUDE_PRIOR_COUNT * window.magnitude_fractions @ np.log(candidate.magnitude_ratio)
            - 0.5 * prior_gradient @ offset
        )
        if iteration == iterations or abs(log_ratio - previous_log_ratio) < TOLERANCE:
            break
        shift_cores = math.hypot(theta[CENTRE_X], theta[CENTRE_Y]) / candidate.core
        if iterations - iteration > 2 and (
            shift_cores > MAX_CENTRE_SHIFT_CORES or abs(theta[LOG_CORE] - initial_log_core) > MAX_LOG_CORE_CHANGE
        ):
            remaining_iterations = iterations - iteration
            break
        previous_log_ratio = log_ratio
        step = np.linalg.solve(information + damped_precision, gradient - prior_gradient)
        # A parameter whose step would cross its bound is fixed, and the system is solved again for the others.
        is_at_bound = ((theta <= lower_bounds) & (step < 0)) | ((theta >= upper_bounds) & (step > 0))
        if is_at_bound.any():
            step = np.linalg.solve(
                information + damped_precision + np.diag(FIXED_PARAMETER_PRECISION * is_at_bound),
                gradient - prior_gradient,
            )
        theta[:] = np.minimum(
            np.maximum(theta + step / max(1.0, (np.abs(step) / max_step).max()), lower_bounds), upper_bounds
        )
        # The EM update of the excess is multiplicative. Squaring the factor speeds up convergence, and the floor
        # prevents the excess from staying at zero.
        candidate.excess = min(max(candidate.excess, 0.02 * min(max_excess, 1.0)) * excess_factor**2, max_excess)
        if candidate.uses_magnitudes:
            candidate.magnitude_ratio = members_by_magnitude / members_by_magnitude.sum() / window.magnitude_fractions
    signal = flatten_blocks(scores[:, SIGNAL], len(window.rows)).astype(float)
    candidate.rows, candidate.signal, candidate.spans = window.rows, signal, window.spans
    candidate.prominence = 10 * math.exp(theta[LOG_ODDS] + log_contrast) * EXCESS_WIDTH_RATIO**2
    candidate.excess_density = candidate.excess * window.get_column(EXCESS)
    background = window.get_column(BACKGROUND)
    candidate.probability = signal / (signal + background + candidate.excess_density)
    candidate.evidence = log_ratio - _compute_null_log_ratio(candidate, window, background, max_excess)
    is_at_max_dispersion = theta[LOG_MOTION_VARIANCE] >= upper_bounds[LOG_MOTION_VARIANCE]
    if is_at_max_dispersion and candidate.evidence < MIN_EVIDENCE_PER_MEMBER * candidate.probability.sum():
        candidate.evidence = 0.0
    candidate.curvature = scores, information + damped_precision, members_by_magnitude
    return remaining_iterations


def _compute_null_log_ratio(
    candidate: Candidate, window: Window, background: np.ndarray, max_broad_excess: float
) -> float:
    """Return the best log likelihood ratio of a model with no cluster but a spatially uniform excess of the field.

    The excess has either the broad distribution g or the cluster's own distribution c.
    """
    contrast = (candidate.probability * window.get_column(DENSITY) / background).sum()
    max_narrow_excess = MAX_NARROW_EXCESS * candidate.probability.sum() / (contrast + 1e-12)
    nulls = (EXCESS, max_broad_excess), (DENSITY, max_narrow_excess)
    return max(likelihood.maximise_excess_log_ratio(*window[:2], *null) for null in nulls)


def compute_leave_one_out_signal(sky: Sky, candidate: Candidate) -> np.ndarray:
    """Return each star's signal w c (n,), as a fit without that star would give it.

    Each star biases the fit towards itself. To first order, omitting it lowers its log odds by p s' H^-1 s, where p is
    its probability, s its score vector and H the information matrix. The fraction of members in its magnitude bin is
    also estimated, which adds 1 / bin_member_count to the leverage s' H^-1 s.
    """
    scores, information, members_by_magnitude = candidate.curvature
    probable, signal = np.flatnonzero(candidate.probability > MIN_LEAVE_ONE_OUT_PROBABILITY), candidate.signal.copy()
    star_scores = scores[probable // LANE_COUNT, :SIGNAL, probable % LANE_COUNT]
    bin_member_count = members_by_magnitude[sky.stars[candidate.rows[probable], BIN].astype(int)]
    leverage = ((star_scores @ np.linalg.inv(information)) * star_scores).sum(axis=1) + 1 / bin_member_count
    signal[probable] *= np.exp(-np.minimum(candidate.probability[probable] * leverage, MAX_LEAVE_ONE_OUT_CORRECTION))
    return signal


def add_to_background(sky: Sky, candidate: Candidate, sign: float = 1.0) -> None:
    """Add the candidate to the background against which other candidates are fitted, or remove it if `sign` is -1."""
    # Adding a strong signal can round away a low field density. The floor keeps the background positive when that
    # signal is subtracted again.
    updated = sky.background[candidate.rows] + sign * candidate.signal
    sky.background[candidate.rows] = np.maximum(updated, 1e-15 * candidate.signal)
    likelihood.add_odds(sky.stars, candidate.spans, candidate.frame, candidate.theta, sign, sky.total_odds)
