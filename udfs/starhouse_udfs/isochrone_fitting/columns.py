"""The input and output columns of the fit. The driver imports this module, so it must not import numba."""

from typing import Any

import pyarrow as pa

from starhouse_udfs.intervals import list_interval_columns
from starhouse_udfs.isochrone_fitting.cluster_mass import MASS_COLUMNS
from starhouse_udfs.isochrone_fitting.parameters import EXTINCTION, METALLICITY, MODULUS

# The optional input columns from `cluster_priors`, as (value, error) by parameter index.
KNOWN_VALUE_COLUMNS = {
    EXTINCTION: ("known_extinction_v_mag", "known_extinction_v_error_mag"),
    MODULUS: ("known_distance_modulus_mag", "known_distance_modulus_error_mag"),
    METALLICITY: ("known_metallicity_dex", "known_metallicity_error_dex"),
}
# The unit suffix of the column names of each quantity that has posterior draws.
UNIT_SUFFIXES = {
    "log_age": "",
    "extinction_v": "_mag",
    "distance_modulus": "_mag",
    "metallicity": "_dex",
    "binary_fraction": "",
    "mass_function_slope": "",
    "differential_extinction": "_mag",
}
FIT_SCHEMA = pa.schema(
    {
        "cluster_id": pa.int64(),
        "flag": pa.string(),
        "is_suspect_fit": pa.bool_(),
        "suspect_fit_reason": pa.string(),
        **{
            column: pa.float64() for name, unit in UNIT_SUFFIXES.items() for column in list_interval_columns(name, unit)
        },
        **dict.fromkeys(("sequence_probability", *MASS_COLUMNS), pa.float64()),
        "posterior_draws": pa.list_(pa.struct({name + unit: pa.float64() for name, unit in UNIT_SUFFIXES.items()})),
        # These have one element for each point of the isochrone.
        "isochrone_g_mag": pa.list_(pa.float64()),
        "isochrone_bp_rp_mag": pa.list_(pa.float64()),
        "isochrone_absolute_g_mag": pa.list_(pa.float64()),
        "isochrone_intrinsic_bp_rp_mag": pa.list_(pa.float64()),
        "isochrone_mass_msun": pa.list_(pa.float64()),
        "isochrone_phase": pa.list_(pa.string()),
        # These have one element for each star.
        "source_ids": pa.list_(pa.int64()),
        "star_masses_msun": pa.list_(pa.float64()),
        "are_off_sequence": pa.list_(pa.bool_()),
        "binary_probabilities": pa.list_(pa.float64()),
        "stellar_classes": pa.list_(pa.string()),
        "absolute_g_mags": pa.list_(pa.float64()),
        "intrinsic_bp_rp_mags": pa.list_(pa.float64()),
    }
)


def to_fit_table(row: dict[str, Any]) -> pa.Table:
    """Convert `row` to a one-row table of FIT_SCHEMA. Missing keys and NaN become null."""
    arrays = [pa.array([row.get(field.name)], field.type, from_pandas=True) for field in FIT_SCHEMA]
    return pa.table(arrays, FIT_SCHEMA.names)
