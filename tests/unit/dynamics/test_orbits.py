"""Galactic orbits."""

import os
import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd

from starhouse_udfs.dynamics.orbits import compute_orbits, import_galpy

ELEMENTS = ["pericentre_kpc", "apocentre_kpc", "eccentricity", "z_max_kpc"]
# These are close to the Pleiades, NGC 6791 and M5.
CLUSTERS = pd.DataFrame(
    [(56.6, 24.1, 135, 20.0, -45.4, 5.7), (290.2, 37.8, 4200, -0.42, -2.27, -47), (229.6, 2.1, 7500, 4.1, -9.9, 54)],
    columns=["ra_deg", "dec_deg", "distance_pc", "pmra_mas_yr", "pmdec_mas_yr", "radial_velocity_km_s"],
).assign(distance_error_pc=2.0, pmra_error_mas_yr=0.02, pmdec_error_mas_yr=0.02, radial_velocity_error_km_s=1.0)

# An audit hook blocks every connection before it is made. The hook's list also records those that galpy would catch.
ISOLATED_PROGRAM = """
import sys
import pandas as pd

attempts = []

def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(event)
        raise OSError("blocked")

sys.addaudithook(block_network)
from starhouse_udfs.dynamics.orbits import compute_orbits
assert compute_orbits(pd.read_json(sys.stdin)).notna().all(axis=None) and not attempts
"""


def integrate_with_galpy(clusters):
    galpy = import_galpy()
    orbits = galpy.orbit.Orbit(clusters.iloc[:, :6].to_numpy() / [1, 1, 1000, 1, 1, 1], radec=True)
    orbits.integrate(np.linspace(0, 5, 5001) * u.Gyr, galpy.potential.MWPotential2014, progressbar=False)
    return np.c_[orbits.rperi(), orbits.rap(), orbits.e(), orbits.zmax()]


def test_elements_match_galpy_with_its_defaults():
    np.testing.assert_allclose(compute_orbits(CLUSTERS)[ELEMENTS], integrate_with_galpy(CLUSTERS), rtol=0.02)


def test_interval_matches_the_scatter_of_orbits_drawn_from_the_errors():
    cluster, draws = CLUSTERS[1:2], CLUSTERS.loc[[1] * 40].astype(float)
    draws.iloc[:, 2:6] += np.random.default_rng(0).normal(size=(40, 4)) * draws.iloc[:, 6:].to_numpy()
    row = compute_orbits(cluster).iloc[0]
    half_width = (row["pericentre_high_kpc"] - row["pericentre_low_kpc"]) / 2
    np.testing.assert_allclose(half_width, integrate_with_galpy(draws)[:, 0].std(), rtol=0.3)


def test_missing_or_escaping_velocity_gives_nulls_and_missing_error_gives_no_bounds():
    clusters = CLUSTERS.assign(radial_velocity_km_s=[np.nan, 2000, 54], radial_velocity_error_km_s=[1, 1, np.nan])
    orbits = compute_orbits(clusters)
    assert orbits[:2].isna().all(axis=None) and orbits.iloc[2].dropna().index.tolist() == ELEMENTS
    assert compute_orbits(clusters[:1]).isna().all(axis=None)


def test_new_process_opens_no_connection_writes_no_file_and_prints_nothing(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    result = subprocess.run(
        [sys.executable, "-c", ISOLATED_PROGRAM],
        input=CLUSTERS.to_json(),
        env=environment | {"HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert list(tmp_path.iterdir()) == []
