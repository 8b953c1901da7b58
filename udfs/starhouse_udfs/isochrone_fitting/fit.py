"""Fit one cluster, and summarise its posterior as an output row."""

from typing import Any

import numpy as np
import pandas as pd

from starhouse_udfs.intervals import summarise_draws
from starhouse_udfs.isochrone_fitting import diagnostics, isochrones, passbands, physics, sequence
from starhouse_udfs.isochrone_fitting.binaries import fit_binary_fraction
from starhouse_udfs.isochrone_fitting.cluster_mass import estimate_cluster_mass
from starhouse_udfs.isochrone_fitting.columns import KNOWN_VALUE_COLUMNS, UNIT_SUFFIXES
from starhouse_udfs.isochrone_fitting.isochrones import BP, LOG_MASS, RP, G, IsochroneGrid
from starhouse_udfs.isochrone_fitting.luminosity_function import sample_slope
from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, LOG_AGE, LOG_EXTINCTION_STD, METALLICITY, MODULUS
from starhouse_udfs.isochrone_fitting.posterior import Posterior
from starhouse_udfs.isochrone_fitting.priors import Parallax, Prior
from starhouse_udfs.isochrone_fitting.sampling import sample_posterior
from starhouse_udfs.isochrone_fitting.star_properties import estimate_star_properties
from starhouse_udfs.isochrone_fitting.systematics import add_systematic_errors

# The minimum number of stars for the isochrone, the binary fraction or the slope. Almost any model fits fewer.
MIN_STARS = 10
# A G outside this range is a sentinel value, such as 0 or 99.99.
G_RANGE_MAG = (1.0, 24.0)
# A BP-RP outside this range is a sentinel value.
COLOUR_RANGE_MAG = (-2.0, 10.0)
# The error assigned to a missing parallax. It is large enough to leave the distance unconstrained.
MISSING_PARALLAX_ERROR_MAS = 1000.0
# A fit is flagged off_grid if less than this fraction of the stars is on the sequence of the best isochrone.
MIN_ON_SEQUENCE_FRACTION = 0.5
# The number of posterior draws that are stored for each cluster.
N_STORED_DRAWS = 200


def fit_cluster(members: pd.DataFrame, grid: IsochroneGrid, seed: int = 0) -> dict[str, Any]:
    """Fit the population of one cluster, and derive the properties of its stars.

    Args:
        members: The cluster's rows of `int_populations__member_photometry`. Only the rows with `is_counted` constrain
            the fit, but every row with a G is compared with the result.
        grid: The isochrones.
        seed: The seed of the sampler.

    Returns:
        A row of `int_populations__fits`, by column name. If no fit is possible, its only key is `flag`.
    """
    members = _clean_photometry(members)
    if (n_with_colour := members.loc[members["is_counted"], "bp_rp_mag"].count()) < MIN_STARS:
        return {"flag": "too_few_stars" if n_with_colour else "no_colours"}
    posterior, rng = build_posterior(members, grid), np.random.default_rng(seed)
    if posterior.prior.log_age_range[0] >= posterior.prior.log_age_range[1]:
        return {"flag": "off_grid"}
    samples = sample_posterior(posterior, rng)
    medians = np.median(samples.draws, axis=0)

    stars = members.dropna(subset="g_mag").reset_index(drop=True)
    g, colour, is_counted = (stars[name].to_numpy() for name in ("g_mag", "bp_rp_mag", "is_counted"))
    stars = stars.join(estimate_star_properties(posterior, medians, g, colour))
    is_on_sequence = ~stars["is_off_sequence"].to_numpy()
    on_sequence_fraction = is_on_sequence[is_counted & ~np.isnan(colour)].mean()
    if diagnostics.is_truncated(grid, samples.draws) or on_sequence_fraction < MIN_ON_SEQUENCE_FRACTION:
        return {"flag": "off_grid"}

    population = _sample_population(posterior, samples.draws, rng)
    n_draws = len(population)
    binaries = fit_binary_fraction(posterior, medians, g, colour, is_counted, rng.standard_normal(n_draws))
    slopes, n_slope_stars = sample_slope(posterior, medians, g[is_counted & is_on_sequence], rng, n_draws)
    # The mass uses the binary fraction even if only its prior constrains it.
    row: dict[str, Any] = estimate_cluster_mass(
        grid, population.assign(binary_fraction=binaries.fractions), stars[is_counted], rng
    )
    population["binary_fraction"] = binaries.fractions if binaries.n_fitted_stars >= MIN_STARS else np.nan
    population["mass_function_slope"] = slopes if n_slope_stars >= MIN_STARS else np.nan
    for name, unit in UNIT_SUFFIXES.items():
        row |= summarise_draws(name, unit, population[name + unit].to_numpy())

    suspect_reasons = diagnostics.find_suspect_reasons(posterior, samples, members.iloc[0])
    has_binary_probability = is_on_sequence & ~np.isnan(colour) & (binaries.n_fitted_stars >= MIN_STARS)
    return row | {
        **_build_isochrone_columns(grid, medians, members["has_dr2_passbands"].iloc[0]),
        "sequence_probability": sequence.compute_probability(posterior, samples.draws),
        "is_suspect_fit": bool(suspect_reasons),
        "suspect_fit_reason": ",".join(suspect_reasons) or None,
        "posterior_draws": population[:N_STORED_DRAWS].to_dict("records"),
        "source_ids": stars["source_id"].to_numpy(),
        "star_masses_msun": stars["mass_msun"].to_numpy(),
        "are_off_sequence": np.where(np.isnan(colour), np.array(None), ~is_on_sequence),
        "binary_probabilities": np.where(has_binary_probability, binaries.probabilities, np.nan),
        "stellar_classes": stars["stellar_class"].to_numpy(object),
        "absolute_g_mags": stars["absolute_g_mag"].to_numpy(),
        "intrinsic_bp_rp_mags": stars["intrinsic_bp_rp_mag"].to_numpy(),
    }


def _clean_photometry(members: pd.DataFrame) -> pd.DataFrame:
    """Replace sentinel values with NaN, and convert DR2's passbands. Sorting makes the fit independent of row order."""
    g = members["g_mag"].where(members["g_mag"].between(*G_RANGE_MAG)).to_numpy(float)
    colour = members["bp_rp_mag"].where(members["bp_rp_mag"].between(*COLOUR_RANGE_MAG) & ~np.isnan(g)).to_numpy(float)
    if members["has_dr2_passbands"].iloc[0]:
        g, colour = passbands.convert_dr2_to_edr3(g, colour)
    return members.assign(g_mag=g, bp_rp_mag=colour).sort_values(["g_mag", "bp_rp_mag", "source_id"])


def build_posterior(members: pd.DataFrame, grid: IsochroneGrid) -> Posterior:
    """Build the posterior from the rows of `members` that have `is_counted`, a G and a BP-RP."""
    counted_members = members[members["is_counted"]]
    stars = counted_members.dropna(subset=["g_mag", "bp_rp_mag"]).sort_values(["g_mag", "bp_rp_mag"])
    cluster = counted_members.iloc[0]
    # The cluster's depth along the line of sight is assumed to equal its median projected radius.
    relative_depth = np.radians(counted_members["offset_deg"].median())
    parallax = (
        Parallax(cluster["parallax_mas"], cluster["parallax_error_mas"], relative_depth)
        if np.isfinite(cluster["parallax_mas"] + cluster["parallax_error_mas"])
        else Parallax(0.0, MISSING_PARALLAX_ERROR_MAS, relative_depth)
    )
    known_values = {
        index: (cluster[value_column], cluster[error_column])
        for index, (value_column, error_column) in KNOWN_VALUE_COLUMNS.items()
        if pd.notna(cluster.get(value_column))
    }
    return Posterior(Prior(grid, parallax, known_values), stars["g_mag"].to_numpy(), stars["bp_rp_mag"].to_numpy())


def _sample_population(posterior: Posterior, draws: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Add the systematic errors to the (n_draws, N_PARAMETERS) `draws`, and return the reported parameters by name."""
    values = add_systematic_errors(draws, posterior.prior.known_values, rng)
    return pd.DataFrame(
        {
            "log_age": np.clip(values[:, LOG_AGE], *posterior.prior.log_age_range),
            "extinction_v_mag": np.maximum(values[:, EXTINCTION], 0),
            "distance_modulus_mag": values[:, MODULUS],
            "metallicity_dex": np.clip(values[:, METALLICITY], *posterior.grid.metallicities[[0, -1]]),
            "differential_extinction_mag": np.exp(draws[:, LOG_EXTINCTION_STD]),
        }
    )


def _build_isochrone_columns(grid: IsochroneGrid, parameters: np.ndarray, has_dr2_passbands: bool) -> dict[str, Any]:
    """Return the columns of the isochrone of `parameters`. Its observed magnitudes are in the members' passbands."""
    isochrone = grid.interpolate_isochrone(parameters[LOG_AGE], parameters[METALLICITY])
    intrinsic_colour = isochrone[:, BP] - isochrone[:, RP]
    g, colour = physics.apply_extinction(
        isochrone[:, G] + parameters[MODULUS], intrinsic_colour, parameters[EXTINCTION]
    )
    if has_dr2_passbands:
        g, colour = passbands.convert_edr3_to_dr2(g, colour)
    return {
        "isochrone_g_mag": g,
        "isochrone_bp_rp_mag": colour,
        "isochrone_absolute_g_mag": isochrone[:, G],
        "isochrone_intrinsic_bp_rp_mag": intrinsic_colour,
        "isochrone_mass_msun": 10 ** isochrone[:, LOG_MASS],
        "isochrone_phase": [isochrones.PHASE_NAMES[phase] for phase in (isochrones.DWARF, *isochrones.SEGMENT_PHASES)],
    }
