"""Integrate the clusters' orbits in galpy's model of the Milky Way."""

import contextlib
import os
import tempfile
import warnings
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from starhouse_udfs.intervals import list_interval_columns

# The unit suffix of each orbital element's column names.
UNIT_SUFFIXES = {"pericentre": "_kpc", "apocentre": "_kpc", "eccentricity": "", "z_max": "_kpc"}
ORBIT_COLUMNS = [column for name, unit in UNIT_SUFFIXES.items() for column in list_interval_columns(name, unit)]
# The measurements that have an error, in galpy's order. `{}` is empty for the value, and _error for its error.
MEASUREMENTS = ("distance{}_pc", "pmra{}_mas_yr", "pmdec{}_mas_yr", "radial_velocity{}_km_s")

# The distance from the Sun to the Galactic centre for which MWPotential2014 was fitted (Bovy 2015).
SOLAR_RADIUS_KPC = 8.0
# The circular speed at that radius.
CIRCULAR_SPEED_KM_S = 220.0
# The height of the Sun above the plane (Bennett & Bovy 2019).
SOLAR_HEIGHT_KPC = 0.0208
# The duration of the integration over the radius of the circular orbit with the same energy, both in galpy's units. It
# is 2 Gyr at the Sun's radius, and about twelve radial periods at any radius.
DURATION_PER_RADIUS = 56.0
# A cluster whose energy would take it beyond this radius, about the distance of M31, is not bound to the Galaxy.
MAX_RADIUS_KPC = 800.0
# The number of times at which an orbit is evaluated.
N_TIMES = 4001
# The relative and absolute tolerance of the integrator.
TOLERANCE = 1e-8

# galpy adds its defaults for the other options to this file.
GALPY_CONFIG = "[version-check]\ndo-check = False\n"


@cache
def import_galpy() -> ModuleType:
    """Import galpy with its `orbit` and `potential` modules, without network access or files in the home directory.

    On import, galpy queries PyPI for its latest version and writes ~/.galpyrc, unless the working directory has a
    .galpyrc. It also imports matplotlib, which scans the system's fonts and writes a cache.
    """
    environment = os.environ.copy()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path(".galpyrc").write_text(GALPY_CONFIG)
        overrides = {"MPLCONFIGDIR": directory, "MPL_IGNORE_SYSTEM_FONTS": "1"}
        os.environ.update(overrides)
        try:
            import galpy.orbit
            import galpy.potential
        finally:
            for name in overrides:
                del os.environ[name]
            os.environ.update(environment)
    return galpy


def compute_orbits(clusters: pd.DataFrame) -> pd.DataFrame:
    """Compute the orbital elements of each cluster in MWPotential2014.

    Each interval adds in quadrature the effects of changing each measurement by one standard error in each direction.

    Args:
        clusters: The columns ra_deg and dec_deg, and MEASUREMENTS with their errors.

    Returns:
        ORBIT_COLUMNS, with the index of `clusters`. They are NaN for a cluster that lacks a measurement, and for one
        that is not bound to the Galaxy.
    """
    measured = clusters.dropna(subset=[name.format("") for name in MEASUREMENTS])
    if measured.empty:
        return pd.DataFrame(np.nan, clusters.index, ORBIT_COLUMNS)
    values, errors = (
        measured[[name.format(infix) for name in MEASUREMENTS]].to_numpy(float)[:, None] for infix in ("", "_error")
    )
    steps = np.r_[np.zeros((1, len(MEASUREMENTS))), np.eye(len(MEASUREMENTS)), -np.eye(len(MEASUREMENTS))]
    offsets = steps * np.nan_to_num(errors)
    variants = values + offsets
    # The distance is varied in its logarithm, so that it stays positive.
    variants[..., 0] = values[..., 0] * np.exp(np.clip(offsets[..., 0] / values[..., 0], -1, 1)) / 1000
    positions = np.repeat(measured[["ra_deg", "dec_deg"]].to_numpy(float)[:, None], len(steps), axis=1)
    orbits = import_galpy().orbit.Orbit(
        np.concatenate([positions, variants], axis=2),
        radec=True,
        ro=SOLAR_RADIUS_KPC,
        vo=CIRCULAR_SPEED_KM_S,
        zo=SOLAR_HEIGHT_KPC,
        solarmotion="schoenrich",
    )
    orbits.turn_physical_off()
    elements = np.array([_integrate_variants(orbits[index]) for index in range(len(measured))])
    central, changes = elements[..., 0], elements - elements[..., :1]
    # A bound without the error of a measurement would be too narrow.
    changes[np.isnan(errors).any(axis=(1, 2))] = np.nan
    changes = changes[..., 1:].reshape(*central.shape, 2, len(MEASUREMENTS))
    low = np.maximum(central - np.linalg.norm(np.minimum(changes.min(axis=2), 0), axis=2), 0)
    high = np.minimum(central + np.linalg.norm(np.maximum(changes.max(axis=2), 0), axis=2), [np.inf, np.inf, 1, np.inf])
    table = np.stack([central, low, high], axis=2).reshape(len(measured), -1)
    return pd.DataFrame(table, measured.index, ORBIT_COLUMNS).reindex(clusters.index)


def _integrate_variants(orbits: Any) -> np.ndarray:
    """Return the (4, n_variants) elements of a galpy Orbit, whose first variant has the measured values.

    The elements of a variant that is not bound to the Galaxy are NaN.
    """
    galpy = import_galpy()
    potential = galpy.potential.MWPotential2014
    energies = orbits.E(pot=potential)
    is_bound = energies < galpy.potential.evaluatePotentials(potential, MAX_RADIUS_KPC / SOLAR_RADIUS_KPC, 0)
    if not is_bound[0]:
        return np.full((len(UNIT_SUFFIXES), len(energies)), np.nan)
    times = np.linspace(0, DURATION_PER_RADIUS * galpy.potential.rE(potential, energies[0]), N_TIMES)
    with warnings.catch_warnings(action="ignore", category=galpy.util.galpyWarningVerbose):
        orbits.integrate(times, potential, method="dop853_c", progressbar=False, rtol=TOLERANCE, atol=TOLERANCE)
    lengths = SOLAR_RADIUS_KPC * np.array([orbits.rperi(), orbits.rap(), orbits.zmax()])
    return np.where(is_bound, np.insert(lengths, 2, orbits.e(), axis=0), np.nan)
