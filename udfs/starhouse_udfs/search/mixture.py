"""Fit a mixture in position, proper motion, parallax and radial velocity to the members of one detection.

Each component is the product of a Student-t in position, a Student-t in motion and parallax, and a factor for the
radial velocity. The scales of the last two include each star's errors.

That factor is the ratio of the component's density of radial velocity to the field's, so it is 1 for a star without a
measurement. The component's density is a Student-t, whose tails allow for the orbital motion of binaries. In addition,
the fraction RADIAL_OUTLIER_FRACTION of the members has the field's distribution, which limits the effect of one
measurement. The field's Student-t is centred on the detection, because stars of similar distance and proper motion
also tend to have similar radial velocities.
"""

import math

import numpy as np

from starhouse_udfs.kernels.jit import compile_fastmath_kernel, inline_kernel

# Columns of `stars` (n_stars, 10). In `components` (n_components, 13), the same columns hold the means, the intrinsic
# variances and the mixing weight.
X = 0  # pc east of the centre
Y = 1  # pc north of the centre
U = 2  # residual proper motion east, mas/yr
V = 3  # residual proper motion north, mas/yr
PARALLAX = 4  # mas
RADIAL = 5  # residual radial velocity, km/s
MOTION_VARIANCE = 6  # per axis, (mas/yr)^2
PARALLAX_VARIANCE = 7  # mas^2
RADIAL_VARIANCE = 8  # (km/s)^2
WEIGHT = 9  # membership probability

# The remaining columns of a component are its spatial scale matrix, in pc^2.
XX = 10
XY = 11
YY = 12

MISSING_VARIANCE = 1e12  # RADIAL_VARIANCE of a star without a radial velocity

# Hyperparameters.
SPATIAL_NU = 3.0  # degrees of freedom in position; 2 would be a Plummer profile
KINEMATIC_NU = 8.0  # degrees of freedom in motion and parallax
RADIAL_NU = 3.0  # degrees of freedom in radial velocity
RADIAL_OUTLIER_FRACTION = 0.15  # close binaries, and hot stars with wrong measurements
# The scale of the radial velocities of field stars with a cluster's parallax and proper motion, about the cluster's
# own. It was measured around 113 clusters among the bright stars of DR3.
FIELD_RADIAL_SCALE_KM_S = 12.0
MAX_FIELD_RADIAL_CHI2 = 4.0  # the field's density is constant beyond this, so that an extreme value is not a component
# A few radial velocities of hot stars, whose errors are large and often unstated, can agree by chance. Pseudo-stars
# with this dispersion set a lower bound on that of a component, which falls as it gains measurements.
RADIAL_PRIOR_COUNT = 3.0
RADIAL_PRIOR_DISPERSION_KM_S = 10.0
ISOTROPY_PRIOR_COUNT = 3.0  # pseudo-stars that shrink an ellipse towards a circle of the same area
SIZE_PRIOR_COUNT = 1.0  # pseudo-stars that shrink it towards a circle of radius 1 pc
TOLERANCE = 0.05  # EM has converged when the log likelihood changes by less than this
MAX_ITERATIONS = 40  # of EM
INITIAL_TRIAL_WEIGHT = 0.1  # mixing weight of a trial component
TRIAL_WEIGHT_ITERATIONS = 4  # EM iterations on that weight


@inline_kernel
def _evaluate_radial_velocity(star: np.ndarray, mean: float, variance: float) -> tuple[float, float, float]:
    """Compare the star's radial velocity with a cluster's `mean` in km/s and intrinsic `variance` in (km/s)^2.

    Returns the cluster-to-field likelihood ratio, the probability that a member with this value is not an outlier, and
    its Student-t weight.
    """
    if star[RADIAL_VARIANCE] >= MISSING_VARIANCE:
        return 1.0, 0.0, 0.0
    cluster_variance = star[RADIAL_VARIANCE] + variance
    field_variance = star[RADIAL_VARIANCE] + FIELD_RADIAL_SCALE_KM_S**2
    cluster_term = RADIAL_NU + (star[RADIAL] - mean) ** 2 / cluster_variance
    field_term = RADIAL_NU + min(star[RADIAL] ** 2 / field_variance, MAX_FIELD_RADIAL_CHI2)
    # The exponent (RADIAL_NU + 1) / 2 is 2.
    inlier_ratio = (
        (1 - RADIAL_OUTLIER_FRACTION) * (field_term / cluster_term) ** 2 * math.sqrt(field_variance / cluster_variance)
    )
    ratio = inlier_ratio + RADIAL_OUTLIER_FRACTION
    return ratio, inlier_ratio / ratio, (RADIAL_NU + 1) / cluster_term


@inline_kernel
def _evaluate_component(star: np.ndarray, component: np.ndarray) -> tuple[float, float, float, float, float]:
    """Return the unnormalised density of `component` at `star`, and the weights that `_accumulate_statistics` uses."""
    dx, dy, determinant = (
        star[X] - component[X],
        star[Y] - component[Y],
        component[XX] * component[YY] - component[XY] ** 2,
    )
    spatial = SPATIAL_NU / (
        SPATIAL_NU + (component[YY] * dx * dx - 2 * component[XY] * dx * dy + component[XX] * dy * dy) / determinant
    )
    motion_variance, parallax_variance = (
        star[MOTION_VARIANCE] + component[MOTION_VARIANCE],
        star[PARALLAX_VARIANCE] + component[PARALLAX_VARIANCE],
    )
    chi2 = ((star[U] - component[U]) ** 2 + (star[V] - component[V]) ** 2) / motion_variance
    kinematic = KINEMATIC_NU / (KINEMATIC_NU + chi2 + (star[PARALLAX] - component[PARALLAX]) ** 2 / parallax_variance)
    # Each factor is nu / (nu + chi2), raised to (nu + dimensions) / 2. The exponents are 2.5 and 5.5, and the square
    # root supplies their halves.
    density = (
        spatial**2 * kinematic**5 * math.sqrt(spatial * kinematic / (determinant * parallax_variance)) / motion_variance
    )
    radial_ratio, inlier_probability, radial_weight = _evaluate_radial_velocity(
        star, component[RADIAL], component[RADIAL_VARIANCE]
    )
    return (
        density * radial_ratio + 1e-200,
        spatial * (SPATIAL_NU + 2) / SPATIAL_NU,
        kinematic * (KINEMATIC_NU + 3) / KINEMATIC_NU,
        inlier_probability,
        radial_weight,
    )


@compile_fastmath_kernel
def compute_densities(stars: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Return each component's density times its mixing weight, with shape (n_stars, n_components)."""
    densities = np.empty((len(stars), len(components)))
    for i in range(len(stars)):
        for k in range(len(components)):
            densities[i, k] = components[k, WEIGHT] * _evaluate_component(stars[i], components[k])[0]
    return densities


@compile_fastmath_kernel
def compute_radial_ratios(
    stars: np.ndarray, components: np.ndarray, responsibilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leave-one-out likelihood ratios of the radial velocities, and the variance of each component's mean.

    A star is compared with the mean of the other stars, whose uncertainty is added to the variance. The prior of that
    mean is the field's distribution, so the only radial velocity in a component has a ratio near 1.

    Args:
        stars: The stars (n_stars, 10).
        components: The fitted components (n_components, 13).
        responsibilities: Each star's probability of each component, if it is a member (n_stars, n_components).

    Returns:
        The component-to-field ratios (n_stars, n_components), and the variances (n_components,) in (km/s)^2.
    """
    ratios, mean_variances = np.empty(responsibilities.shape), np.empty(len(components))
    precisions = np.empty(len(stars))
    for k in range(len(components)):
        variance, total_precision, weighted_sum = components[k, RADIAL_VARIANCE], FIELD_RADIAL_SCALE_KM_S**-2, 0.0
        for i in range(len(stars)):
            _, inlier_probability, radial_weight = _evaluate_radial_velocity(stars[i], components[k, RADIAL], variance)
            weight = stars[i, WEIGHT] * responsibilities[i, k] * inlier_probability * radial_weight
            precisions[i] = weight / (stars[i, RADIAL_VARIANCE] + variance)
            total_precision += precisions[i]
            weighted_sum += precisions[i] * stars[i, RADIAL]
        mean_variances[k] = 1 / total_precision
        for i in range(len(stars)):
            mean_variance = 1 / (total_precision - precisions[i])
            mean = (weighted_sum - precisions[i] * stars[i, RADIAL]) * mean_variance
            ratios[i, k] = _evaluate_radial_velocity(stars[i], mean, variance + mean_variance)[0]
    return ratios, mean_variances


@compile_fastmath_kernel
def fit_components(stars: np.ndarray, components: np.ndarray, min_component: np.ndarray) -> float:
    """Update `components` in place by EM, and return the weighted log likelihood.

    The intrinsic variances of `min_component` (13,) are lower bounds.
    """
    previous_log_likelihood, evaluations = -1e300, np.empty((len(components), 5))
    for _ in range(MAX_ITERATIONS):
        # Each parameter's step is a weighted mean of residuals. `steps` accumulates the numerators, and `weights` the
        # denominators.
        steps, weights, log_likelihood = np.zeros(components.shape), np.full(components.shape, 1e-30), 0.0
        radial_counts = np.zeros(len(components))
        for star in stars:
            total = 1e-250
            for k in range(len(components)):
                for j, value in enumerate(_evaluate_component(star, components[k])):
                    evaluations[k, j] = value
                total += components[k, WEIGHT] * evaluations[k, 0]
            log_likelihood += star[WEIGHT] * math.log(total)
            for k in range(len(components)):
                responsibility = star[WEIGHT] * components[k, WEIGHT] * evaluations[k, 0] / total
                _accumulate_statistics(star, components[k], responsibility, evaluations[k], steps[k], weights[k])
                radial_counts[k] += responsibility * evaluations[k, 3]
        if abs(log_likelihood - previous_log_likelihood) < TOLERANCE:
            break
        previous_log_likelihood = log_likelihood
        for k in range(len(components)):
            component, count = components[k], weights[k, WEIGHT]
            for j in range(WEIGHT):
                component[j] += steps[k, j] / weights[k, j]
            for j in range(MOTION_VARIANCE, WEIGHT):
                component[j] = max(component[j], min_component[j])
            prior_fraction = RADIAL_PRIOR_COUNT / (RADIAL_PRIOR_COUNT + radial_counts[k])
            component[RADIAL_VARIANCE] = min(
                max(component[RADIAL_VARIANCE], prior_fraction * RADIAL_PRIOR_DISPERSION_KM_S**2),
                FIELD_RADIAL_SCALE_KM_S**2,
            )
            prior = (
                ISOTROPY_PRIOR_COUNT * math.sqrt(component[XX] * component[YY] - component[XY] ** 2) + SIZE_PRIOR_COUNT
            )
            for j in (XX, XY, YY):
                component[j] = (steps[k, j] + prior * (j != XY)) / (count + ISOTROPY_PRIOR_COUNT + SIZE_PRIOR_COUNT)
            component[WEIGHT] = count / weights[:, WEIGHT].sum()
    return log_likelihood


@inline_kernel
def _accumulate_statistics(
    star: np.ndarray,
    component: np.ndarray,
    responsibility: float,
    evaluation: np.ndarray,
    step: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Add one star's terms to a component's M-step numerators `step` and denominators `weight`, each (13,).

    `evaluation` (5,) holds the results of `_evaluate_component`.
    """
    _, spatial_weight, kinematic_weight, inlier_probability, radial_weight = evaluation
    radial_offset, radial_variance = (
        star[RADIAL] - component[RADIAL],
        star[RADIAL_VARIANCE] + component[RADIAL_VARIANCE],
    )
    dx, dy, du, dv = star[X] - component[X], star[Y] - component[Y], star[U] - component[U], star[V] - component[V]
    parallax_offset = star[PARALLAX] - component[PARALLAX]
    motion_variance, parallax_variance = (
        star[MOTION_VARIANCE] + component[MOTION_VARIANCE],
        star[PARALLAX_VARIANCE] + component[PARALLAX_VARIANCE],
    )
    # The variances take a Fisher scoring step, in which a star's weight is the inverse square of its total variance.
    residuals = (
        dx,
        dy,
        du,
        dv,
        parallax_offset,
        radial_offset,
        0.5 * kinematic_weight * (du * du + dv * dv) - motion_variance,
        kinematic_weight * parallax_offset * parallax_offset - parallax_variance,
        radial_weight * radial_offset * radial_offset - radial_variance,
    )
    precisions = (
        spatial_weight,
        spatial_weight,
        kinematic_weight / motion_variance,
        kinematic_weight / motion_variance,
        kinematic_weight / parallax_variance,
        inlier_probability * radial_weight / radial_variance,
        1 / motion_variance**2,
        1 / parallax_variance**2,
        inlier_probability / radial_variance**2,
    )
    for j in range(WEIGHT):
        step[j] += responsibility * precisions[j] * residuals[j]
        weight[j] += responsibility * precisions[j]
    weight[WEIGHT] += responsibility
    step[XX] += responsibility * spatial_weight * dx * dx
    step[XY] += responsibility * spatial_weight * dx * dy
    step[YY] += responsibility * spatial_weight * dy * dy


@compile_fastmath_kernel
def compute_trial_gains(stars: np.ndarray, current_density: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return the gain in log likelihood (n_trials,) from adding each trial component to the current mixture.

    `current_density` (n_stars,) is that mixture's density. Only the mixing weight of a trial is fitted, and it is
    written to `trials`.
    """
    gain, density_ratio = np.zeros(len(trials)), np.empty(len(stars))
    for k in range(len(trials)):
        for i in range(len(stars)):
            density_ratio[i] = _evaluate_component(stars[i], trials[k])[0] / current_density[i]
        mixing_weight = INITIAL_TRIAL_WEIGHT
        for _ in range(TRIAL_WEIGHT_ITERATIONS):
            assigned_weight, total_weight = 0.0, 0.0
            for i in range(len(stars)):
                assigned_weight += (
                    stars[i, WEIGHT]
                    * mixing_weight
                    * density_ratio[i]
                    / (1 - mixing_weight + mixing_weight * density_ratio[i])
                )
                total_weight += stars[i, WEIGHT]
            mixing_weight = min(assigned_weight / total_weight, 0.5)
        for i in range(len(stars)):
            gain[k] += stars[i, WEIGHT] * math.log(1 - mixing_weight + mixing_weight * density_ratio[i])
        trials[k, WEIGHT] = mixing_weight
    return gain
