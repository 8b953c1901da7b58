"""Score tails and moving groups on the real stars within 100 pc, and test them against withheld radial velocities."""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from benchmarks import search_tools as tools
from starhouse_udfs.search.phase_space import PhaseSpace, build_phase_space
from starhouse_udfs.search.stars import build_star_matrix
from starhouse_udfs.search.tile import RADIAL_COLUMNS, search_tile
from starhouse_udfs.thresholds import MEMBER_PROBABILITY
from tests.support import search_skies as skies
from tests.support.search_nearby import score_nearby_groups

MIN_WITHHELD_STARS = 4  # with a withheld radial velocity, for a group to be tested
MAX_COHERENT_RESIDUAL_KM_S = 5.0  # median; Gaia's radial velocities of M dwarfs have errors of 2 to 6 km/s
CONTROL_PC_PER_KM_S = 10.0  # the metric in which a control star is nearest to a member
LARGE_GROUP_STARS = 20  # the results are given separately from this size on


def compute_median_residual(stars: PhaseSpace, is_withheld: np.ndarray) -> float:
    """Return the median absolute residual in km/s of the withheld radial velocities from one robust space velocity."""
    has_radial = np.isfinite(stars.radial_variance)

    def compute_residuals(velocity: np.ndarray) -> np.ndarray:
        radial = stars.direction @ velocity
        tangential = stars.tangential - velocity + radial[:, None] * stars.direction
        return np.concatenate([tangential.ravel(), (stars.radial - radial)[has_radial]])

    velocity = least_squares(compute_residuals, np.zeros(3), loss="soft_l1").x
    return float(np.median(np.abs(stars.radial - stars.direction @ velocity)[is_withheld[stars.rows]]))


def measure_coherence(stars: pd.DataFrame, is_withheld: np.ndarray) -> pd.DataFrame:
    """Search `stars` without the radial velocities that `is_withheld` marks, and return one row per testable group.

    A group's control replaces each member that has a withheld radial velocity with the nearest such field star, in
    position and tangential velocity.
    """
    detections = search_tile(stars.assign(radial_velocity_km_s=stars["radial_velocity_km_s"].mask(is_withheld)), "DR3")
    space = build_phase_space(build_star_matrix(stars, "DR3"), stars[RADIAL_COLUMNS].to_numpy(float))
    field = space.select_rows(np.setdiff1d(np.flatnonzero(is_withheld), detections["row"]))
    tree = KDTree(np.hstack([field.position, CONTROL_PC_PER_KM_S * field.tangential]))
    results = []
    for _, rows in detections[detections["probability"] >= MEMBER_PROBABILITY].groupby("candidate")["row"]:
        withheld = space.select_rows(rows[is_withheld[rows]].to_numpy())
        if len(withheld.rows) < MIN_WITHHELD_STARS:
            continue
        _, nearest = tree.query(np.hstack([withheld.position, CONTROL_PC_PER_KM_S * withheld.tangential]))
        control_rows = np.union1d(field.rows[nearest], rows[~is_withheld[rows]])
        residuals = [
            compute_median_residual(space.select_rows(part), is_withheld) for part in (rows.to_numpy(), control_rows)
        ]
        results.append((len(rows), *residuals))
    return pd.DataFrame(results, columns=["n_stars", "residual_km_s", "control_km_s"])


def summarize_coherence(groups: pd.DataFrame) -> pd.DataFrame:
    """Return the numbers of tested groups, coherent groups and coherent controls, for small and for large groups."""
    size = np.where(groups["n_stars"] >= LARGE_GROUP_STARS, f"{LARGE_GROUP_STARS} or more", "fewer")
    is_coherent = groups[["residual_km_s", "control_km_s"]] < MAX_COHERENT_RESIDUAL_KM_S
    counts = is_coherent.set_axis(["coherent", "coherent controls"], axis=1).assign(groups=1)
    return counts.groupby(size).sum().rename_axis("stars")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    shared = parser.parse_args().shared
    stars = skies.read_sky_region(shared, "nearby_100pc_dr3")
    detections = search_tile(stars, "DR3")
    print(f"{detections['candidate'].nunique()} groups\n")
    print(score_nearby_groups(shared, stars, detections).to_markdown(floatfmt=".3f"))
    has_radial = stars["radial_velocity_km_s"].notna().to_numpy()
    is_in_half = np.random.default_rng(0).random(len(stars)) < 0.5
    for label, is_withheld in (("Half", has_radial & is_in_half), ("All", has_radial)):
        table = summarize_coherence(measure_coherence(stars, is_withheld))
        print(f"\n{label} of the radial velocities withheld:\n\n{table.to_markdown()}")


if __name__ == "__main__":
    main()
