"""The section with each cluster's stars as JSON, for the linked diagrams and the member list download."""

import json
from math import inf
from typing import Any

import pandas as pd

from starhouse.report import sky_projection
from starhouse.report.blocks import Explorer, Section, truncate_text
from starhouse.report.cluster_fields import ClusterFields, apply_quotas, compute_explorer_quotas

# Decimals kept per column: a few milliarcseconds for positions, and well below the errors for the others.
DECIMALS = {
    "ra_deg": 6,
    "dec_deg": 6,
    "parallax_mas": 3,
    "pmra_mas_yr": 3,
    "pmdec_mas_yr": 3,
    "g_mag": 3,
    "bp_rp_mag": 3,
}


def build_section(fields: ClusterFields) -> Section | None:
    """Return the explorer's section, or None if no cluster has stars."""
    stars = apply_quotas(fields.stars(), compute_explorer_quotas(fields.clusters()))
    clusters_by_id = fields.clusters().set_index("cluster_id", drop=False)
    clusters = [
        _serialize_cluster(clusters_by_id.loc[cluster_id], rows) for cluster_id, rows in stars.groupby("cluster_id")
    ]
    data = json.dumps(clusters, separators=(",", ":"), allow_nan=False)
    return Section("Explore the stars", [Explorer(data)]) if clusters else None


def _serialize_cluster(cluster: pd.Series, rows: pd.DataFrame) -> dict[str, Any]:
    east, north = sky_projection.compute_offsets(rows.ra_deg, rows.dec_deg, (cluster.ra_deg, cluster.dec_deg))
    # Ids are strings because JavaScript would round them. Probabilities are floored so that none rises to the
    # membership threshold.
    stars = (
        rows[["designation", "is_tail", *DECIMALS]]
        .assign(east=east, north=north)
        .round(DECIMALS | {"east": 4, "north": 4})
    )
    stars.insert(0, "source_id", rows.source_id.astype(str))
    stars.insert(2, "probability", (rows.probability * 1000 // 1 / 1000))
    stars = stars.sort_values("probability", ascending=False)
    return {
        "cluster_id": int(cluster.cluster_id),
        "name": truncate_text(cluster["name"], 80),
        "n_listed": int(cluster.n_listed),
        "stars": stars.astype(object).where(stars.notna() & ~stars.isin([inf, -inf]), None).to_dict("list"),
    }
