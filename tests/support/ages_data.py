"""The real clusters, groups of field stars and simulated clusters that evaluate the isochrone fit."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from starhouse.simulation import Cluster, cluster_stars
from starhouse.simulation.clusters import compute_expected_mass_msun
from starhouse.simulation.sky import ICRS_TO_GALACTIC, compute_triad, to_spherical_degrees

DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"
# The systematic error of a cluster's mean parallax.
PARALLAX_FLOOR_MAS = 0.014
# The zero point subtracted from the uncorrected parallaxes of the distant clusters and field groups.
EDR3_ZERO_POINT_MAS = -0.03
# The faint limit of the simulated clusters, in mag.
SIMULATED_G_LIMIT = 19.0


def to_member_rows(stars: pd.DataFrame, zero_point_mas: float = 0.0) -> pd.DataFrame:
    """Convert stars with the Gaia Archive's column names to the input of `fit_cluster`, approximating the SQL."""
    weights = 1 / (stars["parallax_error"] ** 2 + (0.002 * stars["parallax"].median() ** 2) ** 2)
    directions = compute_triad(stars["ra"].to_numpy(), stars["dec"].to_numpy())[0]
    centre = directions.mean(axis=1) / np.linalg.norm(directions.mean(axis=1))
    ra_deg, dec_deg = to_spherical_degrees(centre)
    l_deg, b_deg = to_spherical_degrees(ICRS_TO_GALACTIC @ centre)
    return pd.DataFrame(
        {
            "source_id": np.arange(len(stars)),
            "is_counted": True,
            "g_mag": stars["phot_g_mean_mag"].to_numpy(float),
            "bp_rp_mag": stars["bp_rp"].to_numpy(float),
            "star_ra_deg": stars["ra"].to_numpy(),
            "star_dec_deg": stars["dec"].to_numpy(),
            "offset_deg": np.degrees(np.arccos(np.minimum(centre @ directions, 1))),
            "parallax_mas": np.average(stars["parallax"], weights=weights) - zero_point_mas,
            "parallax_error_mas": np.hypot(weights.sum() ** -0.5, PARALLAX_FLOOR_MAS),
            "has_dr2_passbands": False,
            "ra_deg": ra_deg,
            "dec_deg": dec_deg,
            "pmra_mas_yr": stars["pmra"].median(),
            "pmdec_mas_yr": stars["pmdec"].median(),
            "l_deg": l_deg,
            "b_deg": b_deg,
        }
    )


def read_published_parameters() -> pd.DataFrame:
    """Read the published parameters of the open clusters, indexed by cluster name."""
    return pd.read_csv(DATA_DIRECTORY / "ages/published_parameters.csv", index_col="cluster")


def read_open_clusters() -> dict[str, pd.DataFrame]:
    """Read each open cluster's members, sorted by name. The constants were tuned on the even 0-based indices."""
    return {
        str(name): stars
        for name, stars in pd.read_parquet(DATA_DIRECTORY / "ages/members_edr3.parquet").groupby("cluster")
    }


def read_old_clusters() -> Iterator[pd.DataFrame]:
    """Yield the published members of each distant open cluster and globular cluster, as input for `fit_cluster`."""
    for name, members, zero_point_mas in (
        (
            "distant_clusters_edr3",
            pd.read_csv(DATA_DIRECTORY / "sky/distant_clusters_edr3_members.csv"),
            EDR3_ZERO_POINT_MAS,
        ),
        (
            "globulars_edr3",
            pd.read_parquet(DATA_DIRECTORY / "sky/globulars_edr3_members.parquet").query("probability > 0.5"),
            0,
        ),
    ):
        stars = (
            pd.read_parquet(DATA_DIRECTORY / f"sky/{name}.parquet")
            .drop_duplicates("source_id")
            .dropna(subset="parallax")
        )
        yield from (to_member_rows(rows, zero_point_mas) for _, rows in stars.merge(members).groupby("cluster"))


def subsample_cluster(stars: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Sample 12 to 49 of `stars` above a random faint limit, to imitate a sparse cluster found by a search."""
    bright_stars = stars[stars["phot_g_mean_mag"] < rng.choice([17, 18, 19])]
    return (
        bright_stars.sample(min(len(bright_stars), rng.integers(12, 50)), random_state=rng)
        if len(bright_stars) >= 12
        else stars
    )


def sample_field_groups(groups_per_field: int, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield (field name, stars): the 15 to 200 non-members nearest to a random one in proper motion and parallax."""
    rng, columns = np.random.default_rng(seed), ["pmra", "pmdec", "parallax"]
    member_ids = set(pd.read_csv(DATA_DIRECTORY / "published_members.csv")["source_id"])
    member_ids |= set(pd.read_csv(DATA_DIRECTORY / "sky/distant_clusters_edr3_members.csv")["source_id"])
    fields = {file.stem: pd.read_parquet(file) for file in sorted(DATA_DIRECTORY.glob("fields/*.parquet"))}
    fields |= dict(list(pd.read_parquet(DATA_DIRECTORY / "sky/distant_clusters_edr3.parquet").groupby("field")))
    for name, stars in fields.items():
        if not {"parallax_error", "phot_g_mean_mag", "bp_rp"} <= set(stars):
            continue
        stars = stars.dropna(subset=[*columns, "parallax_error", "phot_g_mean_mag", "bp_rp"])
        members = stars[stars["source_id"].isin(member_ids)]
        if len(members):
            # The member lists omit many faint members, so all co-moving stars are excluded.
            motion_offsets = np.hypot(*(stars[columns[:2]] - members[columns[:2]].median()).to_numpy().T)
            stars = stars[motion_offsets > 1 + members["parallax"].median()]
        elif not name.startswith("control"):
            continue
        for _ in range(groups_per_field if len(stars) >= 400 else 0):
            candidates = stars[stars["phot_g_mean_mag"] < rng.choice([18, 19, 21])]
            # The weight on parallax varies, as it does from one search to another.
            coordinates = candidates[columns].to_numpy() * [1, 1, rng.choice([1, 3, 10])]
            distances = np.linalg.norm(coordinates - coordinates[rng.integers(len(candidates))], axis=1)
            yield name, candidates.iloc[np.argsort(distances)[: round(np.exp(rng.uniform(np.log(15), np.log(200))))]]


def simulate_clusters(n_clusters: int, seed: int) -> Iterator[tuple[dict[str, float], pd.DataFrame]]:
    """Yield (true values, stars). The distributions of the true values differ from the fit's priors."""
    rng = np.random.default_rng(seed)
    for _ in range(n_clusters):
        n_members, distance_pc = np.exp(rng.uniform(np.log([30, 300]), np.log([600, 4000])))
        log_age, extinction = rng.uniform(7, 9.6), rng.uniform(0, 2.5)
        cluster = Cluster(
            round(n_members),
            *(100, 10, distance_pc, 1, 1),
            age_myr=10 ** (log_age - 6),
            extinction_mag=extinction,
            metallicity_dex=rng.normal(0, 0.1),
            binary_share=rng.uniform(0.15, 0.6),
            extinction_spread_mag=extinction * rng.uniform(0, 0.15),
            mass_function_slope=rng.uniform(1.3, 3.0),
        )
        # The mass determines only the expected number of stars, so the actual number is a Poisson draw.
        realisation = replace(cluster, n_members=rng.poisson(cluster.n_members))
        stars = cluster_stars(realisation, rng, SIMULATED_G_LIMIT).dropna(subset="parallax")
        stars["parallax"] += rng.normal(0, PARALLAX_FLOOR_MAS)
        truth = {
            "log_age": log_age,
            "extinction_v_mag": extinction,
            "distance_modulus_mag": 5 * np.log10(distance_pc / 10),
            "metallicity_dex": cluster.metallicity_dex,
            "binary_fraction": _compute_population_binary_fraction(cluster),
            "mass_function_slope": cluster.mass_function_slope,
            "differential_extinction_mag": cluster.extinction_spread_mag,
            "mass_msun": compute_expected_mass_msun(cluster, SIMULATED_G_LIMIT),
        }
        yield truth, stars


def _compute_population_binary_fraction(cluster: Cluster) -> float:
    """Convert `binary_share`, which the simulator applies to the visible stars, to a fraction of all primaries.

    Binaries are brighter, so more of them are visible. The ratio follows from the expected mass of a cluster of only
    single stars and of only binaries, whose companions add half of their primaries' mass.
    """
    single_mass, binary_mass = (
        compute_expected_mass_msun(replace(cluster, binary_share=fraction), SIMULATED_G_LIMIT) for fraction in (0, 1)
    )
    visibility_ratio = 1.5 * single_mass / binary_mass
    return cluster.binary_share / (cluster.binary_share + visibility_ratio * (1 - cluster.binary_share))


def read_release_pairs() -> pd.DataFrame:
    """Read G and BP-RP, with the suffixes _dr2 and _edr3, of Blanco 1's members above G = 17.5, sorted by colour."""
    columns = ["source_id", "phot_g_mean_mag", "bp_rp"]
    dr2, edr3 = (
        pd.read_parquet(DATA_DIRECTORY / file, columns=columns)
        for file in ("fields/blanco1_dr2.parquet", "ages/members_edr3.parquet")
    )
    pairs = dr2.merge(edr3, on="source_id", suffixes=("_dr2", "_edr3")).dropna()
    return pairs.query("phot_g_mean_mag_dr2 < 17.5").sort_values("bp_rp_dr2")


def read_globular_clusters() -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return the members of the globular clusters that have 100 or more, and their rows of the Local Volume Database.

    Both are keyed by name, in sorted order. The constants were tuned on the even 0-based indices.
    """
    members = pd.read_parquet(DATA_DIRECTORY / "sky/globulars_edr3_members.parquet").query("probability > 0.5")
    stars = pd.read_parquet(DATA_DIRECTORY / "sky/globulars_edr3.parquet").drop_duplicates("source_id")
    clusters = {
        str(name): rows
        for name, rows in stars.dropna(subset="parallax").merge(members).groupby("cluster")
        if len(rows) >= 100
    }
    catalogue = pd.read_csv(DATA_DIRECTORY / "catalogues/catalogue_lvdb_globulars_dwarfs.csv")
    nearest_indices = [
        np.hypot(catalogue["ra"] - rows["ra"].median(), catalogue["dec"] - rows["dec"].median()).idxmin()
        for rows in clusters.values()
    ]
    return clusters, catalogue.loc[nearest_indices].set_axis(list(clusters))
