"""The columns that report a fitted value: its median and the bounds of its central 68% interval."""

from typing import Literal

import numpy as np

# The quantile for each column name suffix.
QUANTILES_BY_SUFFIX = {"": 0.5, "_low": 0.16, "_high": 0.84}


def list_interval_columns(name: str, unit: str = "") -> list[str]:
    """Return the three column names of the quantity `name`, whose unit suffix is `unit`, such as "_pc"."""
    return [f"{name}{suffix}{unit}" for suffix in QUANTILES_BY_SUFFIX]


def summarise_draws(name: str, unit: str, draws: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """Return the quantiles of `draws`, of any shape and optionally weighted, by their `list_interval_columns` names."""
    method: Literal["linear", "inverted_cdf"] = "linear" if weights is None else "inverted_cdf"
    quantiles = np.quantile(draws, list(QUANTILES_BY_SUFFIX.values()), weights=weights, method=method)
    return dict(zip(list_interval_columns(name, unit), quantiles.tolist(), strict=True))
