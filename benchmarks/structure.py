"""Compare core radii, masses and object types with catalogues, and measure their intervals' coverage and cost."""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.ages import run_search
from starhouse_udfs.dynamics.structure import measure_structure
from starhouse_udfs.isochrone_fitting.fit import fit_cluster
from starhouse_udfs.isochrone_fitting.isochrones import load_bundled_grid
from tests.support import ages_data, structure_data

# Clusters whose masses are also fitted at each of DEPTHS_MAG.
DEPTH_CLUSTERS = ("Ruprecht_147", "NGC_752", "NGC_2682", "Melotte_22")
DEPTHS_MAG = (19, 17, 15, 13, 12)
OBJECT_TYPES = {"o": "open cluster", "m": "moving group", "g": "globular cluster"}


def fit_member_lists(member_lists: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Run starhouse on `member_lists`, and return star_clusters indexed by their keys."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "members.parquet"
        stars = pd.concat(rows.assign(cluster=name) for name, rows in member_lists.items())
        stars.sort_values("cluster").to_parquet(file, index=False)
        clusters, _ = run_search(file, cluster_column="cluster", parallax_zero_point=0)
    return clusters.set_index("name")


def print_log_ratios(pairs: dict[str, tuple[pd.Series, pd.Series]]) -> None:
    """Print the median of each pair's log10 ratios, and their scatter as half of the central 68% range."""
    scores = {}
    for label, (actual, expected) in pairs.items():
        ratios = np.log10(actual / expected).replace([np.inf, -np.inf], np.nan).dropna()
        low, median, high = ratios.quantile([0.16, 0.5, 0.84])
        scores[label] = {"clusters": len(ratios), "offset": median, "scatter": (high - low) / 2}
    print(pd.DataFrame(scores).T.round(2).to_markdown(), end="\n\n")


def read_hunt_catalogue() -> pd.DataFrame:
    """Read Hunt & Reffert (2024), indexed by cluster name."""
    return pd.read_csv(ages_data.DATA_DIRECTORY / "catalogues/catalogue_hunt_reffert2024.csv", index_col="name")


def evaluate_core_radii() -> None:
    """Compare angular core radii on the lists that are in Cordoni et al. (2023), and on the held-out lists."""
    lists, hunt = ages_data.read_open_clusters(), read_hunt_catalogue()
    cordoni = pd.read_csv(ages_data.DATA_DIRECTORY / "ages/king_binaries_cordoni2023.csv")
    cordoni.index = cordoni["Name"].map({name.replace("_", ""): name for name in lists})
    cordoni_radii = cordoni["rc"][cordoni.index.notna()] / 60
    hunt_radii, held_out = np.degrees(hunt["radius_c_pc"] / hunt["distance_pc"]), list(lists)[1::2]
    names, start = sorted({*held_out, *cordoni_radii.index}), time.process_time()
    fits = pd.DataFrame([measure_structure(structure_data.to_structure_rows(lists[name])) for name in names], names)
    print(f"{(time.process_time() - start) / len(names):.3f} CPU seconds per cluster.\n")
    radii = fits["core_radius_deg"]
    print_log_ratios(
        {
            "starhouse / Cordoni": (radii, cordoni_radii),
            "starhouse / Hunt & Reffert": (radii[cordoni_radii.index], hunt_radii),
            "Cordoni / Hunt & Reffert": (cordoni_radii, hunt_radii),
            "starhouse / Hunt & Reffert, held out": (radii[held_out], hunt_radii),
        }
    )


def evaluate_masses_and_types() -> None:
    """Run starhouse on the held-out member lists, and compare its masses and object types with the published ones."""
    lists, hunt = dict(list(ages_data.read_open_clusters().items())[1::2]), read_hunt_catalogue()
    held_out, published = list(lists), ages_data.read_published_parameters()
    fitted = fit_member_lists(lists).loc[held_out]
    print_log_ratios(
        {
            "mass / Hunt & Reffert": (fitted["mass_msun"], published["MassJ_hunt24"]),
            "mass / Almeida": (fitted["mass_msun"], published["mass_total_integ_almeida23"]),
            "Almeida / Hunt & Reffert": (published["mass_total_integ_almeida23"][held_out], published["MassJ_hunt24"]),
            "Jacobi radius / Hunt & Reffert": (fitted["jacobi_radius_pc"], published["rJpc_hunt24"]),
        }
    )
    expected_types = hunt["kind"].map(OBJECT_TYPES).reindex(held_out).dropna()
    actual_types = fitted["object_type"][expected_types.index].fillna("no fit")
    print(pd.crosstab(expected_types, actual_types).to_markdown())
    print(f"\n{(actual_types == expected_types).mean():.1%} of {len(expected_types)} types agree.")
    print(fitted[["velocity_dispersion_km_s", "virial_ratio", "ellipticity"]].describe().round(2).to_markdown())


def fit_mass(stars: pd.DataFrame, g_limit: float, seed: int) -> tuple[float, float]:
    """Return the mass fitted to the `stars` brighter than `g_limit`, and half its interval's width, or NaN."""
    stars = stars[stars["phot_g_mean_mag"] < g_limit]
    row = fit_cluster(ages_data.to_member_rows(stars), load_bundled_grid(), seed) if len(stars) else {}
    return row.get("mass_msun", np.nan), (row.get("mass_high_msun", np.nan) - row.get("mass_low_msun", np.nan)) / 2


def evaluate_depths() -> None:
    """Fit every second held-out list to G = 19 and, on another seed, to G = 15, and DEPTH_CLUSTERS at each depth."""
    lists = ages_data.read_open_clusters()
    fits = np.array([[*fit_mass(stars, 19, 0), *fit_mass(stars, 15, 1)] for stars in list(lists.values())[1::4]])
    deep, deep_error, shallow, shallow_error = fits[np.isfinite(fits).all(axis=1)].T
    has_moved = np.abs(shallow - deep) > 2 * np.hypot(deep_error, shallow_error)
    print(f"At G = 15, {has_moved.mean():.1%} of {len(deep)} masses move by over twice the combined error.")
    print(f"The median ratio of the masses is {np.median(shallow / deep):.2f}.")
    print(f"The median errors are {np.median(deep_error / deep):.0%} and {np.median(shallow_error / shallow):.0%}.\n")
    masses = {
        g_limit: ["{:.0f} ± {:.0f}".format(*fit_mass(lists[name], g_limit, g_limit)) for name in DEPTH_CLUSTERS]
        for g_limit in DEPTHS_MAG
    }
    print(pd.DataFrame(masses, DEPTH_CLUSTERS).to_markdown())


def evaluate_simulated_clusters(n_clusters: int = 150, seed: int = 0) -> None:
    """Fit simulated King profiles, and print the coverage of the 68% intervals."""
    scores = {}
    for has_field, is_cut in itertools.product((False, True), repeat=2):
        label = ("search" if has_field else "member list") + (", cut" if is_cut else "")
        clusters = structure_data.simulate_king_clusters(n_clusters, seed, is_cut, has_field)
        truths, stars = zip(*((truth, rows) for truth, rows in clusters if len(rows)), strict=True)
        start = time.process_time()
        fits = pd.DataFrame([measure_structure(rows) for rows in stars]).dropna(subset="core_radius_deg")
        scores[label] = {"fitted": len(fits), "CPU seconds per cluster": (time.process_time() - start) / len(stars)}
        expected = pd.DataFrame(truths).loc[fits.index]
        for name, unit in (("core_radius", "_deg"), ("tidal_radius", "_deg"), ("ellipticity", "")):
            is_covered = expected[name + unit].between(fits[f"{name}_low{unit}"], fits[f"{name}_high{unit}"])
            scores[label][f"coverage of {name}"] = is_covered.mean()
        scores[label]["core radius / truth"] = (fits["core_radius_deg"] / expected["core_radius_deg"]).median()
    print(pd.DataFrame(scores).round(3).to_markdown())


if __name__ == "__main__":
    parts = {
        "radii": evaluate_core_radii,
        "types": evaluate_masses_and_types,
        "depths": evaluate_depths,
        "simulated": evaluate_simulated_clusters,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    with threadpool_limits(1):
        for part in parser.parse_args().only:
            parts[part]()
