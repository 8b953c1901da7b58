"""Measure the search on a real field: completeness from planted clusters, and false alarms from shuffled positions."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from starhouse.simulation.clusters import Cluster, draw_members, draw_shape
from starhouse.simulation.instrument import DR4_MEAN_BIAS_MAS, compute_true_astrometry
from starhouse.simulation.sky import Cone
from starhouse_udfs.search.stars import C00, C01, C02, C11, C12, C22, INPUT_COLUMNS, build_star_matrix, to_unit_vectors
from starhouse_udfs.search.tile import MIN_FIELD_STARS, compute_owned_fractions, search_tile
from starhouse_udfs.search.trials import (
    MIN_TRIAL_SIGNIFICANCE,
    find_best_matches,
    select_template_stars,
    shuffle_positions,
)
from starhouse_udfs.search.zero_point import compute_zero_points, resolve_release

PARALLAX_RANGE_MAS = (0.25, 5.0)  # 200 pc to 4 kpc, which includes most known clusters
MIN_PLANTED_MEMBERS = 5  # a cluster with fewer members inside the footprint is discarded
STARS_PER_PLANTED_CLUSTER = 2500  # high enough that planting barely changes the field
PLANTED_CLUSTERS_PER_TILE = (3, 200)  # (min, max)


def _draw_cluster(templates: pd.DataFrame, rng: np.random.Generator, member_count_range: tuple[int, int]) -> Cluster:
    """Draw a cluster that resembles the field: it has one template's position, and another's parallax and motion."""
    parallax = (templates["parallax_mas"] - templates.get("zero_point_mas", 0.0)).to_numpy()
    low, high = np.clip(np.quantile(parallax, [0.02, 0.98]), *PARALLAX_RANGE_MAS)
    target_parallax = np.exp(rng.uniform(np.log(low), np.log(high))) if low < high else rng.choice(parallax)
    nearest_index = np.argmin(np.abs(parallax - target_parallax))
    motion_template, position_template = templates.iloc[nearest_index], templates.iloc[rng.integers(len(templates))]
    return Cluster(
        n_members=round(np.exp(rng.uniform(*np.log(member_count_range)))),
        ra_deg=position_template["ra_deg"],
        dec_deg=position_template["dec_deg"],
        distance_pc=1000 / max(parallax[nearest_index], 0.1),
        pmra_mas_yr=motion_template["pmra_mas_yr"],
        pmdec_mas_yr=motion_template["pmdec_mas_yr"],
        radial_velocity_km_s=rng.normal(0, 20),
        radius_pc=rng.uniform(1.0, 4.0),
        dispersion_km_s=rng.uniform(0.2, 0.8),
        **draw_shape(rng),
    )


def plant_clusters(
    table: pd.DataFrame,
    templates: pd.DataFrame,
    release: str | None,
    rng: np.random.Generator,
    n_clusters: int,
    member_count_range: tuple[int, int] = (10, 100),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add simulated clusters to a field.

    Each member copies the errors, or missing errors, of a real star of similar magnitude, and its `zero_point_mas` if
    `table` has that column. Members outside the field's footprint or parallax range are dropped, as real ones would be.

    Args:
        table: The field's stars, with the search's INPUT_COLUMNS.
        templates: The stars from which positions, parallaxes and motions are copied.
        release: The Gaia release whose typical errors replace missing ones.
        rng: The random number generator.
        n_clusters: The number of clusters to draw.
        member_count_range: The bounds of a log-uniform distribution.

    Returns:
        The table with the members appended, a new `source_id`, and the cluster label in `planted` (-1 for a real star);
        and one row per planted cluster.
    """
    magnitude = table["g_mag"].fillna(17.0).to_numpy()
    magnitude_order, star_matrix = np.argsort(magnitude, kind="stable"), build_star_matrix(table, release)
    footprint = KDTree(star_matrix[:, :3])
    spacing = footprint.query(star_matrix[:: 1 + len(table) // 500, :3], k=[8])[0].mean()
    stars, clusters = [table.assign(planted=-1)], []
    for label in range(n_clusters):
        cluster = _draw_cluster(templates, rng, member_count_range)
        true_stars = draw_members(rng, cluster, float(np.quantile(magnitude, 0.95)), Cone())
        rank = np.searchsorted(magnitude[magnitude_order], true_stars.g_mag) + rng.integers(-5, 6, cluster.n_members)
        donors = magnitude_order[rank.clip(0, len(table) - 1)]
        covariance = star_matrix[donors][:, [[C00, C01, C02], [C01, C11, C12], [C02, C12, C22]]].astype(float)
        noise = (np.linalg.cholesky(covariance) @ rng.standard_normal((len(donors), 3, 1)))[:, :, 0]
        true_astrometry = compute_true_astrometry(true_stars.position_pc, true_stars.velocity_km_s)
        members = table.iloc[donors].assign(ra_deg=true_astrometry["ra"], dec_deg=true_astrometry["dec"], planted=label)
        members[list(INPUT_COLUMNS[2:5])] = (
            np.stack([true_astrometry["parallax"], true_astrometry["pmra"], true_astrometry["pmdec"]], axis=1) + noise
        )
        members["parallax_mas"] += members.get("zero_point_mas", 0.0)
        is_in_footprint = footprint.query(to_unit_vectors(true_astrometry["ra"], true_astrometry["dec"]))[0] < spacing
        members = members[is_in_footprint & members["parallax_mas"].between(*table["parallax_mas"].agg(["min", "max"]))]
        if len(members) >= MIN_PLANTED_MEMBERS:
            stars.append(members)
            clusters.append(asdict(cluster) | {"planted": label, "n_members": len(members)})
    planted = pd.concat(stars, ignore_index=True)
    planted["source_id"] = np.arange(len(planted))
    return planted, pd.DataFrame(clusters, columns=[*Cluster.__dataclass_fields__, "planted"])


def run_trials(tile: pd.DataFrame, release: str | None, settings: Mapping[str, Any]) -> pd.DataFrame:
    """Return the rows of `int_search__trials` for one tile. Stars of the tile's real clusters are removed first."""
    threshold, min_members = settings["search_significance"], settings["search_min_members"]
    release = resolve_release(tile, release)
    zero_points = compute_zero_points(tile, release, settings["parallax_zero_point"])
    tile = tile.assign(zero_point_mas=np.nan_to_num(zero_points, nan=DR4_MEAN_BIAS_MAS))
    field = tile.drop(index=search_tile(tile, release, threshold, min_members)["row"])
    field = field.sort_values("source_id", ignore_index=True)
    owned_stars, results = field[field["is_own"]], [pd.DataFrame({"kind": pd.Series(dtype=object)})]
    for trial in range(1, settings["search_trials"] + 1) if len(owned_stars) >= MIN_FIELD_STARS else ():
        rng = np.random.default_rng([settings["seed"], tile["tile_id"].iloc[0], trial])
        shuffled_detections = search_tile(
            shuffle_positions(field, rng), release, min(threshold, MIN_TRIAL_SIGNIFICANCE), min_members
        )
        false_alarms = (
            shuffled_detections.groupby("candidate")[["significance"]]
            .max()
            .assign(own_share=compute_owned_fractions(field, shuffled_detections))
        )

        n_clusters = int(np.clip(len(owned_stars) // STARS_PER_PLANTED_CLUSTER, *PLANTED_CLUSTERS_PER_TILE))
        planted, clusters = plant_clusters(field, select_template_stars(owned_stars, release), release, rng, n_clusters)
        matches = find_best_matches(
            planted["planted"].to_numpy(), search_tile(planted, release, threshold, min_members)
        )
        clusters = clusters.join(matches[["significance", "f1"]], on="planted").rename(columns={"n_members": "n_stars"})

        rows_by_kind = {
            "shuffled": pd.DataFrame({"n_stars": [len(owned_stars)]}),
            "false alarm": false_alarms,
            "planted": clusters,
        }
        results += [rows.assign(kind=kind, trial=trial) for kind, rows in rows_by_kind.items() if len(rows)]
    return pd.concat(results, ignore_index=True)
