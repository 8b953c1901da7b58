"""The macro that measures a cluster's motion against the disc's rotation."""

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import CartesianDifferential, SkyCoord

from tests.support.dbt_context import load_macros


def test_peculiar_speed_is_the_transverse_velocity_added_to_a_circular_orbit(spark):
    rng = np.random.default_rng(0)
    positions, peculiar_velocities = rng.normal(0, 6000, (3, 20)), rng.normal(0, 80, (3, 20))
    x, y = positions[0] - 8000, positions[1]
    velocities = 220 * np.array([y, -x, 0 * x]) / np.hypot(x, y) + peculiar_velocities - [[11.1], [232.24], [7.25]]
    cartesian = SkyCoord(*positions * u.pc, frame="galactic", representation_type="cartesian")
    moving = cartesian.data.with_differentials(CartesianDifferential(velocities * u.km / u.s))
    clusters = SkyCoord(cartesian.frame.realize_frame(moving)).icrs
    rows = pd.DataFrame(
        {
            "ra_deg": clusters.ra.deg,
            "dec_deg": clusters.dec.deg,
            "l_deg": np.degrees(np.arctan2(positions[1], positions[0])),
            "b_deg": np.degrees(np.arctan2(positions[2], np.hypot(*positions[:2]))),
            "distance_pc": clusters.distance.pc,
            "pmra_mas_yr": clusters.pm_ra_cosdec.to_value(u.mas / u.yr),
            "pmdec_mas_yr": clusters.pm_dec.to_value(u.mas / u.yr),
        }
    )
    expected = np.linalg.norm(np.cross(peculiar_velocities.T, positions.T), axis=1) / rows["distance_pc"]
    actual = spark.createDataFrame(rows).selectExpr(load_macros(1).compute_peculiar_speed_km_s(8000)).toPandas()
    np.testing.assert_allclose(actual.iloc[:, 0], expected, atol=0.01)
