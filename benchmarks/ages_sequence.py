"""Fit the regression behind `sequence_probability` on half of the clusters and fields, and test it on the rest."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from starhouse_udfs.isochrone_fitting import fit, sampling, sequence
from starhouse_udfs.isochrone_fitting.isochrones import load_bundled_grid
from tests.support import ages_data

# The class weight of field groups. A false positive costs more, and a search yields more field groups than clusters.
FIELD_WEIGHT = 3
# The number of random groups sampled from each field.
GROUPS_PER_FIELD = 16


def build_groups() -> list[tuple[str, bool, pd.DataFrame]]:
    """Return (group type, whether it is in the training half, members) for each cluster and field group."""
    rng, clusters = np.random.default_rng(0), list(ages_data.read_open_clusters().values())
    fields = list(ages_data.sample_field_groups(GROUPS_PER_FIELD, seed=0))
    training_fields = sorted({name for name, _ in fields})[::2]
    sparse_clusters = [
        (index, ages_data.subsample_cluster(stars, rng)) for index, stars in enumerate(clusters) if index % 4 < 2
    ]
    return [
        *(("open", index % 2 == 0, ages_data.to_member_rows(stars)) for index, stars in enumerate(clusters)),
        *(("subsampled", index % 2 == 0, ages_data.to_member_rows(stars)) for index, stars in sparse_clusters),
        *(
            ("distant or globular", index % 2 == 0, members)
            for index, members in enumerate(ages_data.read_old_clusters())
        ),
        *(
            ("field", name in training_fields, ages_data.to_member_rows(stars, ages_data.EDR3_ZERO_POINT_MAS))
            for name, stars in fields
        ),
    ]


def compute_group_features(members: pd.DataFrame) -> np.ndarray:
    """Fit one group, and return its (6,) regression features. They are medians, for which one chain suffices."""
    posterior = fit.build_posterior(members, load_bundled_grid())
    rng = np.random.default_rng(0)
    chains, _ = sampling.run_chains(posterior, rng, 1, *sampling.ATTEMPTS[0])
    return sequence.compute_features(posterior, rng.permutation(chains[0]))


if __name__ == "__main__":
    usable_groups = [group for group in build_groups() if group[2]["bp_rp_mag"].count() >= fit.MIN_STARS]
    table = pd.DataFrame([group[:2] for group in usable_groups], columns=["group_type", "is_training"])
    features, is_cluster = (
        np.array([compute_group_features(members) for *_, members in usable_groups]),
        table["group_type"] != "field",
    )
    scaler, regression = StandardScaler(), LogisticRegression(alpha=1 / 3, class_weight={False: FIELD_WEIGHT, True: 1})
    make_pipeline(scaler, regression).fit(features[table["is_training"]], is_cluster[table["is_training"]])
    coefficients = regression.coef_[0] / scaler.scale_
    print(f"INTERCEPT = {regression.intercept_[0] - coefficients @ scaler.mean_:.2f}")
    print(f"COEFFICIENTS = {tuple(coefficients.round(3).tolist())}")
    table["passes"] = sequence.INTERCEPT + features @ sequence.COEFFICIENTS >= 0
    table["would_pass"] = regression.predict(scaler.transform(features))
    print("The fractions that pass with the current coefficients, and with the coefficients above:")
    print(table.groupby(["group_type", "is_training"]).agg(["size", "mean"]).round(3).to_string())
