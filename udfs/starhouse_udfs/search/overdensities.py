"""Find overdensities on the sky. They seed globular clusters, whose dispersions are too large for `find_seeds`."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.kernels.kd_tree import NODE_START, NODE_STOP, KdTree
from starhouse_udfs.search.fit import MAX_GLOBULAR_DISPERSION_MAS_YR
from starhouse_udfs.search.seeds import Seed
from starhouse_udfs.search.stars import C11, C22, PARALLAX, PMDEC, PMRA, compute_tangent_frame

DENSITY_PATCH_STARS = 400  # stars per patch, which measure its density to 5%
MIN_PATCH_COUNT = 16  # a small cone gets smaller patches, so that it has about this many
MIN_PATCH_STARS = 40  # lower limit of that reduced patch size
MIN_OVERDENSITY_RATIO = 3.0  # a patch's density over the area-weighted median
MIN_TESTED_PATCHES = 3  # the densest patches are tested whatever their density
MAX_ASSIGNED_FRACTION = 0.3  # a patch with more of its stars in earlier overdensities gives no seed
MAX_RADIUS_RAD = 0.03  # large enough for omega Centauri
MAX_SEEDS = 20  # a tile has few globular clusters, and each is slow to fit
# The modal proper motion is the median of the smallest circle that contains this fraction of a patch's better-measured
# stars.
MODE_FRACTION = 0.35
COMOVING_SIGMAS = 3  # maximum offset from the modal motion, in standard deviations that include the star's error
MIN_COMOVING_CONTRAST = 2.5  # density of co-moving stars in the patch, over their background density
BACKGROUND_QUANTILE = 0.4  # the area-weighted quantile that defines that background density

# A cluster fills the cone if its co-moving stars exceed both of these fractions.
DOMINANT_EXCESS_FRACTION = 0.5  # of the co-moving stars are in excess of the background
DOMINANT_WEIGHT_FRACTION = 0.4  # of the total field weight still belongs to co-moving stars
COMOVING_WEIGHT = 0.05  # the field weight of the co-moving stars is then multiplied by this factor

# Mean shift refines the centre of each seed.
MEAN_SHIFT_ITERATIONS = 6
MEAN_SHIFT_HALF_RADII = 3.0  # each iteration uses the stars within this many half radii


def _partition_sky(tree: KdTree, max_stars: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each patch's first row, star count, and area in steradians, estimated from its bounding box."""
    nodes = kd_tree.select_partition_nodes(tree, max_stars)
    area = 0.4 * ((tree.high[nodes] - tree.low[nodes]).astype(float) ** 2).sum(axis=1) + 1e-12
    return tree.nodes[nodes, NODE_START], tree.nodes[nodes, NODE_STOP] - tree.nodes[nodes, NODE_START], area


def estimate_sky_density(tree: KdTree) -> np.ndarray:
    """Return the number of stars per steradian around each star (n_stars,), in tree order."""
    _, count, area = _partition_sky(tree, DENSITY_PATCH_STARS)
    return np.repeat(count / area, count)


def find_overdensity_seeds(stars: np.ndarray, tree: KdTree) -> tuple[list[Seed], np.ndarray]:
    """Return a seed for each overdensity of co-moving stars, and each star's weight (n_stars,) in the first field fit.

    The weights reduce each overdensity to the background density. Without them, the field model would fit a rich
    cluster as one of its own components.
    """
    starts, count, area = _partition_sky(
        tree, np.clip(len(stars) // MIN_PATCH_COUNT, MIN_PATCH_STARS, DENSITY_PATCH_STARS)
    )
    density = count / area
    median_density = np.quantile(density, 0.5, weights=area, method="inverted_cdf")
    weight = np.repeat(np.where(density > MIN_OVERDENSITY_RATIO * median_density, median_density / density, 1.0), count)
    is_assigned = np.zeros(len(stars), bool)
    seeds: list[Seed] = []
    for rank, patch in enumerate(np.argsort(-density, kind="stable")):
        # A cluster that fills its cone determines the median density, so the densest patches are always tested.
        if (rank >= MIN_TESTED_PATCHES and density[patch] < MIN_OVERDENSITY_RATIO * median_density) or len(
            seeds
        ) == MAX_SEEDS:
            break
        rows = slice(starts[patch], starts[patch] + count[patch])
        if is_assigned[rows].mean() > MAX_ASSIGNED_FRACTION or not (
            seed := _create_patch_seed(stars[rows], starts[patch], area[patch])
        ):
            continue
        is_comoving = _is_comoving(stars, seed)
        comoving_density = (np.add.reduceat(is_comoving, starts) + 0.5) / area
        background_density = np.quantile(comoving_density, BACKGROUND_QUANTILE, weights=area, method="inverted_cdf")
        if comoving_density[patch] < MIN_COMOVING_CONTRAST * background_density:
            continue
        background_fraction = np.repeat(np.minimum(background_density / comoving_density, 1.0), count)
        excess = np.where(is_comoving, 1 - background_fraction, 0.0)
        weight[is_comoving] = np.minimum(weight, background_fraction)[is_comoving]
        if (
            excess.sum() > DOMINANT_EXCESS_FRACTION * is_comoving.sum()
            and weight[is_comoving].sum() > DOMINANT_WEIGHT_FRACTION * weight.sum()
        ):
            weight[is_comoving] *= COMOVING_WEIGHT
        is_assigned |= is_comoving
        seeds.append(_recentre_seed(stars, seed, excess))
    return seeds, weight


def _create_patch_seed(patch_stars: np.ndarray, first_row: int, area: float) -> Seed | None:
    """Return a seed at the patch's modal proper motion, or None if its dispersion exceeds a globular cluster's."""
    variance = patch_stars[:, C11] + patch_stars[:, C22]
    precise_stars = patch_stars[variance <= np.median(variance)].astype(float)
    separations = cdist(precise_stars[:, PMRA : PMDEC + 1], precise_stars[:, PMRA : PMDEC + 1])
    radii = np.quantile(separations, MODE_FRACTION, axis=1)
    modal_stars = precise_stars[separations[np.argmin(radii)] <= radii.min()]
    # A two-dimensional Gaussian contains the fraction f within sqrt(-2 ln(1 - f)) standard deviations.
    dispersion = radii.min() / math.sqrt(-2 * math.log(1 - MODE_FRACTION))
    if not 0 < dispersion < MAX_GLOBULAR_DISPERSION_MAS_YR:
        return None
    median_star = np.median(modal_stars, axis=0)
    star = first_row + int(np.argmin(np.linalg.norm(patch_stars[:, :3] - median_star[:3], axis=1)))
    motion = median_star[PMRA : PMDEC + 1] @ compute_tangent_frame(median_star[:3])[:2]
    return Seed(star, 2 * math.sqrt(area / math.pi), len(patch_stars), median_star[PARALLAX], motion, dispersion)


def _recentre_seed(stars: np.ndarray, seed: Seed, excess: np.ndarray) -> Seed:
    """Return `seed` with the centre, half radius and member count that mean shift finds.

    `excess` (n_stars,) is each star's probability of being in excess of the background.
    """
    rows = np.flatnonzero(excess)
    directions, weight = stars[rows, :3].astype(float), excess[rows]
    centre, radius = stars[seed.star, :3].astype(float), seed.radius
    for _ in range(MEAN_SHIFT_ITERATIONS):
        separations = np.linalg.norm(directions - centre, axis=1)
        is_near = separations <= max(MEAN_SHIFT_HALF_RADII * radius, separations.min())
        centre = np.average(directions[is_near], axis=0, weights=weight[is_near])
        radius = float(np.quantile(separations[is_near], 0.5, weights=weight[is_near], method="inverted_cdf"))
    star = int(rows[np.argmin(np.linalg.norm(directions - centre, axis=1))])
    return seed._replace(star=star, radius=max(radius, seed.radius), n_members=float(weight[is_near].sum()))


def _is_comoving(stars: np.ndarray, seed: Seed) -> np.ndarray:
    """Return a mask (n_stars,) of the stars near `seed` whose proper motion is consistent with it."""
    centre = stars[seed.star, :3].astype(float)
    offset = stars[:, PMRA : PMDEC + 1] - (compute_tangent_frame(centre)[:2] @ seed.motion).astype(np.float32)
    variance = np.square(seed.dispersion or 0.0) + 0.5 * (stars[:, C11] + stars[:, C22])
    is_near = stars[:, :3] @ centre.astype(np.float32) > math.cos(MAX_RADIUS_RAD)
    return is_near & (offset[:, 0] ** 2 + offset[:, 1] ** 2 < COMOVING_SIGMAS**2 * variance)
