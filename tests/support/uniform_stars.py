"""A small synthetic Gaia catalogue that covers the whole sky."""

import numpy as np
import pandas as pd

FIRST_ID = 2**62 + 1  # A float64 cannot represent this source_id.


def generate_stars(star_count: int = 200) -> pd.DataFrame:
    """Return `star_count` seeded random stars, with Gaia's column names and consecutive ids from FIRST_ID."""
    rng = np.random.default_rng(0)
    stars = pd.DataFrame(
        {
            "source_id": FIRST_ID + np.arange(star_count),
            "ra": rng.uniform(0, 360, star_count),
            "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, star_count))),
            "parallax": rng.uniform(2, 4, star_count),
            "parallax_error": 0.1,
            "pmra": rng.normal(0, 10, star_count),
            "pmdec": rng.normal(0, 10, star_count),
        }
    )
    # The first rows cover both celestial poles, both sides of RA = 0, and the Galactic pole.
    stars.loc[:5, ["ra", "dec"]] = [(0, 90), (123, -90), (0, 0), (360, 10), (360 - 1e-9, -10), (192.85948, 27.12825)]
    return stars
