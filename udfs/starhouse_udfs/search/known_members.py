"""Fit the search's cluster model to a cluster whose members are already known."""

import numpy as np
import pandas as pd

from starhouse_udfs.kernels import kd_tree
from starhouse_udfs.search import fit
from starhouse_udfs.search.output_rows import build_records
from starhouse_udfs.search.seeds import Seed
from starhouse_udfs.search.stars import PARALLAX, PMDEC, PMRA, build_star_matrix, compute_tangent_frame
from starhouse_udfs.search.window import Sky

# The assumed field density, per mas per (mas/yr)^2. It is so low that it absorbs only extreme outliers, which would
# otherwise inflate the dispersion.
FIELD_DENSITY = 1e-8
ITERATIONS = 25  # of EM
MIN_RADIUS_RAD = 1e-5  # applies if all the stars have the same position


def measure_known_cluster(table: pd.DataFrame, release: str | None) -> pd.DataFrame:
    """Return rows like those of `search_tile`, with every star of `table` as a member and NaN detection statistics."""
    stars = build_star_matrix(table, release)
    id_order = np.argsort(table["source_id"].to_numpy(), kind="stable")
    tree = kd_tree.build_tree(stars[id_order, :3], np.ones(3), 8)
    sky = Sky(stars[id_order[tree.order]], tree)
    sky.background[:] = FIELD_DENSITY
    median_star = np.median(sky.stars.astype(float), axis=0)
    offsets = np.linalg.norm(sky.stars[:, :3] - median_star[:3], axis=1)
    motion = median_star[PMRA : PMDEC + 1] @ compute_tangent_frame(median_star[:3])[:2]
    radius = max(float(np.median(offsets)), MIN_RADIUS_RAD)
    seed = Seed(int(np.argmin(offsets)), radius, len(stars), median_star[PARALLAX], motion)
    candidate = fit.initialise_candidate(sky, seed, 1 / radius**2)
    fit.fit_candidate(sky, candidate, ITERATIONS)
    fitted_columns = {"dispersion_mas_yr": candidate.dispersion, "model_parallax_mas": candidate.parallax}
    fitted_columns |= {"significance": np.nan, "false_alarm_probability": np.nan}
    return pd.DataFrame(build_records(stars, np.arange(len(stars)), probability=1.0, **fitted_columns))
