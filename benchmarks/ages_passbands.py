"""Fit the conversion from DR2's photometry to EDR3's on half of Blanco 1's members, and test it on the other half."""

import numpy as np
import pandas as pd

from starhouse_udfs.isochrone_fitting import passbands
from tests.support import ages_data


def main() -> None:
    pairs = ages_data.read_release_pairs()
    tuning_pairs, held_out_pairs = pairs[::2], pairs[1::2]
    nearest_nodes = np.abs(tuning_pairs[["bp_rp_dr2"]].to_numpy() - passbands.DR2_COLOURS_MAG).argmin(axis=1)
    for name, column in (("G", "phot_g_mean_mag"), ("COLOUR", "bp_rp")):
        offsets = tuning_pairs[f"{column}_edr3"] - tuning_pairs[f"{column}_dr2"]
        print(f"{name}_OFFSETS_MAG = {tuple(offsets.groupby(nearest_nodes).median().round(3))}")
    dr2, edr3 = (held_out_pairs.filter(like=release).to_numpy(float).T for release in ("_dr2", "_edr3"))
    differences = {"unconverted": dr2 - edr3, "converted": passbands.convert_dr2_to_edr3(*dr2) - edr3}
    medians = {label: np.median(np.abs(values), axis=1) for label, values in differences.items()}
    print(f"Median absolute differences of {len(held_out_pairs)} held-out stars, in mag:")
    print(pd.DataFrame(medians, ["G", "BP-RP"]).round(4).to_string())


if __name__ == "__main__":
    main()
