"""Convert photometry between the passbands of Gaia DR2 and those of EDR3, which the bundled isochrones use."""

import numpy as np

# The interpolation nodes of the offsets, in DR2's BP-RP.
DR2_COLOURS_MAG = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
# The median of EDR3's G minus DR2's, for the same stars (benchmarks/ages_passbands.py).
G_OFFSETS_MAG = (0.01, 0.003, -0.006, -0.012, -0.016, -0.02, -0.027)
# The median of EDR3's BP-RP minus DR2's.
COLOUR_OFFSETS_MAG = (-0.006, -0.006, -0.014, -0.015, -0.002, 0.002, 0.019)
# The BP-RP at which G is converted for a star with no colour.
TYPICAL_COLOUR_MAG = 1.5


def convert_dr2_to_edr3(g: np.ndarray, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return EDR3's G and BP-RP, given DR2's `g` and `colour` in mag. A missing colour stays NaN."""
    g_offset = np.interp(np.nan_to_num(colour, nan=TYPICAL_COLOUR_MAG), DR2_COLOURS_MAG, G_OFFSETS_MAG)
    return g + g_offset, colour + np.interp(colour, DR2_COLOURS_MAG, COLOUR_OFFSETS_MAG)


def convert_edr3_to_dr2(g: np.ndarray, colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return DR2's G and BP-RP, given EDR3's `g` and `colour` in mag."""
    nodes = np.add(DR2_COLOURS_MAG, COLOUR_OFFSETS_MAG)
    return g - np.interp(colour, nodes, G_OFFSETS_MAG), colour - np.interp(colour, nodes, COLOUR_OFFSETS_MAG)
