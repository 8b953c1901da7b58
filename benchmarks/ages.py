"""Compare the fitted parameters with published values, and measure the intervals' coverage and the fit's cost."""

import argparse
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from deltalake import DeltaTable
from threadpoolctl import threadpool_limits

from benchmarks import processes
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.intervals import list_interval_columns
from starhouse_udfs.isochrone_fitting.columns import UNIT_SUFFIXES
from starhouse_udfs.isochrone_fitting.fit import fit_cluster
from starhouse_udfs.isochrone_fitting.isochrones import load_bundled_grid
from tests.support import ages_data

# The column of the published median of each quantity.
PUBLISHED_COLUMNS = {"log_age": "log_age_median", "extinction_v": "av_median", "distance_modulus": "dm_median"}
# The clusters that are also fitted at each of DEPTHS_MAG.
DEPTH_CLUSTERS = ("Melotte_22", "NGC_752", "Ruprecht_147", "NGC_2682")
DEPTHS_MAG = (19, 15, 13)
# The number of seeds with which each globular cluster is fitted.
N_SEEDS = 4


def run_search(file: Path, **settings: object) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Run `starhouse run` on `file`, and return the marts star_clusters and star_cluster_members."""
    with tempfile.TemporaryDirectory() as directory:
        processes.measure_starhouse(
            "run", file, "--study=ages", f"--warehouse={directory}", env=None, steps="search", **settings
        )
        clusters, members = (
            DeltaTable(str(Warehouse.from_location(directory).get_table_path("ages", mart)))
            .to_pyarrow_table()
            .to_pandas()
            for mart in ("star_clusters", "star_cluster_members")
        )
    return clusters, members


def fit_member_lists(member_lists: Mapping[str, pd.DataFrame], seed: int = 0) -> pd.DataFrame:
    """Fit each list in this process, and return the fits by name, with each interval's half-width and `cpu_seconds`."""
    rows = {}
    for name, stars in member_lists.items():
        members, start_time = ages_data.to_member_rows(stars), time.process_time()
        row = fit_cluster(members, load_bundled_grid(), seed)
        rows[name] = {key: value for key, value in row.items() if np.isscalar(value)}
        rows[name]["cpu_seconds"] = time.process_time() - start_time
    fits = pd.DataFrame(list(rows.values()), list(rows))
    for name, unit in UNIT_SUFFIXES.items():
        fits[f"{name}_error"] = (fits[f"{name}_high{unit}"] - fits[f"{name}_low{unit}"]) / 2
    # A cluster with no fit counts as flagged.
    return fits.assign(is_flagged=fits["is_suspect_fit"].ne(False))


def score_intervals(fits: pd.DataFrame, name: str, expected: pd.Series) -> dict[str, float]:
    """Compare the quantity `name` of `fits` with `expected`. A missing fit counts as infinitely wrong."""
    expected = expected.reindex(fits.index).dropna()
    value, low, high = (fits[column][expected.index] for column in list_interval_columns(name, UNIT_SUFFIXES[name]))
    return {
        "clusters": len(expected),
        "median absolute difference": (value - expected).abs().fillna(np.inf).median(),
        "offset": (value - expected).median(),
        "scatter": (value - expected).quantile([0.16, 0.84]).diff().iloc[-1] / 2,
        "coverage": expected.between(low, high).mean(),
        "median half-width": (high - low).median() / 2,
    }


def print_scores(title: str, scores: Mapping[str, Mapping[str, float]]) -> None:
    """Print one row for each key of `scores`."""
    print(f"\n{title}\n\n{pd.DataFrame(scores).T.round(3).to_markdown()}", flush=True)


def evaluate_open_clusters(first_index: int) -> None:
    """Compare every second list with the published medians. `first_index` is 0 for the tuning half, 1 for the other."""
    fits = fit_member_lists(dict(list(ages_data.read_open_clusters().items())[first_index::2]))
    published = ages_data.read_published_parameters().loc[fits.index]
    scores = {name: score_intervals(fits, name, published[column]) for name, column in PUBLISHED_COLUMNS.items()}
    scores["extinction_v above 2 mag"] = score_intervals(
        fits, "extinction_v", published.query("av_median > 2")["av_median"]
    )
    print_scores("Open clusters", scores)
    print(f"Ages within 0.5 dex: {((fits['log_age'] - published['log_age_median']).abs() <= 0.5).mean():.1%}")
    print(f"sequence_probability >= 0.5: {(fits['sequence_probability'] >= 0.5).mean():.1%}")
    print(f"Flagged: {fits['is_flagged'].sum()}, {fits['suspect_fit_reason'].value_counts().to_dict()}")
    # The first fit loads the kernels.
    print(f"CPU seconds per cluster: {fits['cpu_seconds'][1:].agg(['mean', 'median']).round(3).to_dict()}")


def evaluate_globular_clusters() -> None:
    """Compare the unflagged globular clusters with the Local Volume Database, and refit them with other seeds."""
    member_lists, published = ages_data.read_globular_clusters()
    fits = fit_member_lists(member_lists)
    print(f"\nFlagged: {fits[fits['is_flagged']]['suspect_fit_reason'].to_dict()}")
    for subset, rows in {"tuning half": fits[::2], "held out": fits[1::2], "all": fits}.items():
        unflagged = rows[~rows["is_flagged"]]
        print_scores(
            f"Globular clusters, {subset}: {len(unflagged)} of {len(rows)} unflagged",
            {name: score_intervals(unflagged, name, published[name]) for name in ("distance_modulus", "metallicity")},
        )
    offsets = fits["distance_modulus_mag"] - published["distance_modulus"]
    print(
        f"Unflagged moduli over 0.5 mag off: {offsets[~fits['is_flagged'] & (offsets.abs() > 0.5)].round(2).to_dict()}"
    )
    print(f"CPU seconds per cluster: {fits['cpu_seconds'][1:].mean():.2f}", flush=True)

    repeats = pd.concat([fits, *(fit_member_lists(member_lists, seed) for seed in range(1, N_SEEDS))])
    unflagged_repeats = repeats[~repeats["is_flagged"]].groupby(level=0)
    for name in (*PUBLISHED_COLUMNS, "metallicity"):
        ranges = unflagged_repeats[name + UNIT_SUFFIXES[name]].agg(np.ptp) / unflagged_repeats[f"{name}_error"].min()
        print(f"Largest range of {name} over {N_SEEDS} seeds: {ranges.max():.2f} errors ({ranges.idxmax()})")
    print(f"Flagged for some seeds only: {(unflagged_repeats.size() < N_SEEDS).sum()}")


def evaluate_globular_types() -> None:
    """Run the whole pipeline on the globular clusters, and list the unflagged ones with a wrong type or distance."""
    member_lists, published = ages_data.read_globular_clusters()
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "members.parquet"
        pd.concat(member_lists.values()).drop(columns=["field", "probability"]).to_parquet(file, index=False)
        clusters, _ = run_search(file, cluster_column="cluster", parallax_zero_point=0, release="EDR3")
    unflagged = clusters[clusters["is_suspect_fit"].eq(False)].set_index("name")
    print_scores(
        f"Globular clusters through the pipeline: {len(unflagged)} of {len(member_lists)} unflagged",
        {name: score_intervals(unflagged, name, published[name]) for name in ("distance_modulus", "metallicity")},
    )
    unflagged["modulus_offset"] = unflagged["distance_modulus_mag"] - published["distance_modulus"]
    failures = unflagged.query("object_type != 'globular cluster' or abs(modulus_offset) > 0.5")
    print(failures[["object_type", "modulus_offset", "log_age", "metallicity_dex", "mass_msun"]].to_markdown())


def evaluate_depths() -> None:
    """Fit DEPTH_CLUSTERS to each of DEPTHS_MAG."""
    clusters = ages_data.read_open_clusters()
    fits = fit_member_lists(
        {
            f"{name} to G = {depth}": clusters[name][clusters[name]["phot_g_mean_mag"] < depth]
            for name in DEPTH_CLUSTERS
            for depth in DEPTHS_MAG
        }
    )
    print(fits[["log_age", "log_age_error", "distance_modulus_mag", "distance_modulus_error"]].round(3).to_markdown())


def evaluate_binaries_and_slopes() -> None:
    """Compare binary fractions and slopes with Cordoni et al. (2023), and binary fractions with Almeida et al."""
    clusters = ages_data.read_open_clusters()
    cordoni = pd.read_csv(ages_data.DATA_DIRECTORY / "ages/king_binaries_cordoni2023.csv")
    cordoni.index = cordoni["Name"].map({name.replace("_", ""): name for name in clusters})
    cordoni = cordoni[cordoni.index.notna()]
    fits = fit_member_lists({name: clusters[name] for name in cordoni.index})
    almeida_fractions = ages_data.read_published_parameters()["bin_frac_almeida23"]
    print_scores(
        "Binary fractions and slopes",
        {
            "binary fraction, Cordoni": score_intervals(fits, "binary_fraction", cordoni["fbin-tot"]),
            "binary fraction, Almeida": score_intervals(fits, "binary_fraction", almeida_fractions),
            "slope, Cordoni": score_intervals(fits, "mass_function_slope", cordoni["mf-all"]),
        },
    )
    low, median, high = (almeida_fractions - cordoni["fbin-tot"]).quantile([0.16, 0.5, 0.84])
    print(f"Almeida's binary fraction minus Cordoni's: offset {median:.3f}, scatter {(high - low) / 2:.3f}")


def evaluate_simulated_clusters(n_clusters: int = 200, seed: int = 1) -> None:
    """Fit simulated clusters, whole and within their half radius, and compare them with the true values."""
    truths, member_lists = zip(*ages_data.simulate_clusters(n_clusters, seed), strict=True)
    expected = pd.DataFrame(truths).rename(index=str)
    whole_lists = dict(zip(expected.index, member_lists, strict=True))
    offsets = {name: ages_data.to_member_rows(stars)["offset_deg"].to_numpy() for name, stars in whole_lists.items()}
    cut_lists = {name: stars[offsets[name] < np.median(offsets[name])] for name, stars in whole_lists.items()}
    for title, lists in (("Simulated clusters", whole_lists), ("The same, cut by a cone", cut_lists)):
        fits = fit_member_lists(lists)
        print_scores(
            f"{title}: {fits['is_flagged'].sum()} flagged",
            {
                name: score_intervals(fits.dropna(subset=name + unit), name, expected[name + unit])
                for name, unit in UNIT_SUFFIXES.items()
            },
        )


if __name__ == "__main__":
    parts = {
        "tuning": lambda: evaluate_open_clusters(0),
        "held-out": lambda: evaluate_open_clusters(1),
        "globular": evaluate_globular_clusters,
        "globular-types": evaluate_globular_types,
        "depths": evaluate_depths,
        "binaries": evaluate_binaries_and_slopes,
        "simulated": evaluate_simulated_clusters,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    with threadpool_limits(1):
        for part in parser.parse_args().only:
            parts[part]()
