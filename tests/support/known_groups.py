"""Generate seeded tables with a known number of groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

# Each function draws (n, p) rows with zero mean and unit variance.
SHAPES: dict[str, Callable[[np.random.Generator, int, int], FloatArray]] = {
    "gaussian": lambda rng, n, p: rng.standard_normal((n, p)),
    "heavy-tailed": lambda rng, n, p: rng.standard_normal((n, p)) * np.sqrt(4 / rng.chisquare(6, (n, 1))),
    "skewed": lambda rng, n, p: (rng.gamma(3, size=(n, p)) - 3) / np.sqrt(3),
    "uniform": lambda rng, n, p: rng.uniform(-np.sqrt(3), np.sqrt(3), (n, p)),
}
# The minimum separation of two touching groups, in standard deviations along Fisher's axis.
TOUCHING_SEPARATION = 4.0
# The minimum separation of all other pairs of groups, in the same unit.
MIN_SEPARATION = 6.0


class LabelledTable(NamedTuple):
    """The name of a table's design, its (n, p) rows and their (n,) true labels."""

    design: str
    x: FloatArray
    labels: NDArray[np.int64]

    @property
    def k(self) -> int:
        return len(np.unique(self.labels))


def compute_fisher_separation(offset: FloatArray, root_a: FloatArray, root_b: FloatArray) -> float:
    """Return the distance between two centres along Fisher's axis, in units of the mean standard deviation on it.

    `offset` is the (p,) difference of the centres. `root_a` and `root_b` are (p, p) square roots of the covariances.
    """
    axis = np.linalg.solve(root_a.T @ root_a + root_b.T @ root_b, offset)
    return float(2 * axis @ offset / (np.linalg.norm(root_a @ axis) + np.linalg.norm(root_b @ axis)))


def draw_covariance_root(rng: np.random.Generator, p: int, stretch: float) -> FloatArray:
    """Draw a (p, p) square root of a randomly rotated covariance whose axes differ by a factor of up to `stretch`."""
    rotation, _ = np.linalg.qr(rng.standard_normal((p, p)))
    return rng.uniform(0.7, 1.4) * stretch ** rng.uniform(-0.5, 0.5, (p, 1)) * rotation


def draw_centres(
    rng: np.random.Generator, roots: list[FloatArray], touching_fraction: float, touching_separation: float
) -> list[FloatArray]:
    """Draw a centre for each covariance root in `roots`, each at a random offset from an earlier centre.

    With probability `touching_fraction` a proposal touches that group, and otherwise it is separate from all groups.
    """
    centres = [np.zeros(len(roots[0]))]
    while len(centres) < len(roots):
        root, anchor_index = roots[len(centres)], rng.integers(len(centres))
        is_touching = rng.random() < touching_fraction
        step = rng.standard_normal(len(root))
        step *= (
            touching_separation * rng.uniform(1, 1.2) if is_touching else MIN_SEPARATION * rng.uniform(1, 2)
        ) / compute_fisher_separation(step, root, roots[anchor_index])
        centre = centres[anchor_index] + step
        min_separation = touching_separation if is_touching else MIN_SEPARATION
        if all(
            compute_fisher_separation(centre - other, root, other_root) >= min_separation
            for other, other_root in zip(centres, roots, strict=False)
        ):
            centres.append(centre)
    return centres


def make_groups(
    seed: int,
    k: int,
    p: int,
    shape: str = "gaussian",
    sizes: tuple[int, int] = (40, 240),
    stretch: float = 1.0,
    touching_fraction: float = 0.0,
    touching_separation: float = TOUCHING_SEPARATION,
) -> LabelledTable:
    """Generate a table of `k` groups in `p` features.

    Args:
        seed: The seed of the random number generator.
        k: The number of groups.
        p: The number of features.
        shape: The groups' distribution, a key of SHAPES.
        sizes: The bounds of the log-uniform distribution of the groups' row counts.
        stretch: The maximum ratio of a group's longest axis to its shortest.
        touching_fraction: The probability that a proposed centre touches an earlier group.
        touching_separation: The minimum separation of touching groups, in standard deviations.
    """
    rng = np.random.default_rng(seed)
    roots = [draw_covariance_root(rng, p, stretch) for _ in range(k)]
    centres = draw_centres(rng, roots, touching_fraction, touching_separation)
    counts = np.exp(rng.uniform(np.log(sizes[0]), np.log(sizes[1]), k)).round().astype(int)
    groups = [centre + SHAPES[shape](rng, n, p) @ root for centre, root, n in zip(centres, roots, counts, strict=True)]
    return LabelledTable(shape, np.vstack(groups), np.repeat(np.arange(k), counts))


def make_mixed_table(seed: int, p: int, shape: str) -> LabelledTable:
    """Generate 2 to 40 groups of 40 to 240 rows. Half of the seeds stretch the groups, and half let some touch."""
    rng = np.random.default_rng([seed, p, list(SHAPES).index(shape)])
    stretch, touching_fraction = (1, 5)[seed % 2], (0, 0.3)[seed // 2 % 2]
    k = int(rng.integers(2, 41))
    table = make_groups(int(rng.integers(2**32)), k, p, shape, stretch=stretch, touching_fraction=touching_fraction)
    layout = ("round", "stretched")[stretch > 1] + (", touching" if touching_fraction else "")
    return table._replace(design=layout if shape == "gaussian" else shape)


def make_unclustered_table(seed: int, shape: str, n: int, p: int) -> LabelledTable:
    """Generate (n, p) rows without clusters: independent uniform features, or one stretched group of another shape."""
    rng = np.random.default_rng([seed, n, p])
    root = np.eye(p) if shape == "uniform" else draw_covariance_root(rng, p, 5)
    return LabelledTable(shape, SHAPES[shape](rng, n, p) @ root, np.zeros(n, dtype=np.int64))


def make_overlapping_groups(seed: int, min_separation: float) -> LabelledTable:
    """Generate 15 two-dimensional Gaussians of about 330 rows each, like Fränti's S sets.

    Each is at least `min_separation` standard deviations from all others, and at most 20% farther from one of them.
    The separation of S2 is about 4, and that of S3 about 3.
    """
    table = make_groups(
        seed, 15, 2, sizes=(300, 350), stretch=2, touching_fraction=1, touching_separation=min_separation
    )
    return table._replace(design=f"15 groups, {min_separation:g} deviations apart")
