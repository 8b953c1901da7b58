"""Query the star clusters with their members and surrounding field stars, for the diagrams and the explorer."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from starhouse.report.blocks import MAX_ROWS
from starhouse.report.study_tables import PendingRows, StudyTables

MAX_MAPPED_CLUSTERS = 5000  # Clusters marked on the sky map.
MAX_DRAWN_CLUSTERS = 24  # Clusters whose diagrams are on the page.
MAX_DIAGRAM_MEMBERS = 3000  # Members in one cluster's diagrams.
MAX_DIAGRAM_FIELD_STARS = 6000  # Field stars in one cluster's diagrams.
# A star takes about 40 bytes in the explorer. Clusters are added by descending significance until the limit is reached.
MAX_EXPLORER_MEMBERS = 40_000
MAX_EXPLORER_FIELD_STARS = 20_000  # Field stars in the explorer, over all clusters.
MAX_EXPLORER_FIELD_STARS_PER_CLUSTER = 3000  # Field stars in the explorer, for one cluster.
MIN_CONE_RADIUS_DEG = 0.02  # The smallest radius within which field stars are shown.
EMPTY_CONE = (0, 0.0, 0.0, 0.0, 0, 0)  # SQL has no empty VALUES list, so this row, whose quotas are 0, replaces it.


class ClusterFields(NamedTuple):
    """The pending results of `query_clusters` and `query_cluster_stars`."""

    clusters: PendingRows
    stars: PendingRows


def query_cluster_fields(tables: StudyTables) -> ClusterFields | None:
    """Start the queries, or return None if the study has no star clusters.

    One query fetches each cluster's stars up to the larger of the diagram's and the explorer's quota.
    """
    if not tables.has_tables("star_clusters", "star_cluster_members", "stars", "int_populations__fits"):
        return None
    clusters = query_clusters(tables, max_rows=MAX_MAPPED_CLUSTERS)

    def fetch_stars() -> pd.DataFrame:
        drawn_clusters = clusters()[clusters().cluster_id <= MAX_DRAWN_CLUSTERS]
        quotas = pd.concat([get_diagram_quotas(drawn_clusters), compute_explorer_quotas(clusters())])
        return query_cluster_stars(tables, clusters(), quotas.groupby("cluster_id").max())()

    return ClusterFields(clusters, tables.executor.submit(fetch_stars).result)


def query_clusters(
    tables: StudyTables, after_cluster_id: int | None = None, max_rows: int | None = None
) -> PendingRows:
    """Query the star clusters, with their isochrones and `n_listed`, their row count in star_cluster_members."""
    return tables.submit_query("star_clusters", after_cluster_id=after_cluster_id, max_rows=max_rows)


def get_diagram_quotas(clusters: pd.DataFrame) -> pd.DataFrame:
    """Return the maximum numbers of `members` and `field` stars in the diagrams, indexed by cluster_id."""
    return pd.DataFrame({"members": MAX_DIAGRAM_MEMBERS, "field": MAX_DIAGRAM_FIELD_STARS}, clusters.cluster_id)


def compute_explorer_quotas(clusters: pd.DataFrame) -> pd.DataFrame:
    """Return the maximum numbers of `members` and `field` stars in the explorer, indexed by cluster_id."""
    member_counts = clusters.set_index("cluster_id").n_listed.dropna().head(MAX_ROWS).astype(int)
    remaining_capacity = MAX_EXPLORER_MEMBERS - (member_counts.cumsum() - member_counts)
    quotas = remaining_capacity[remaining_capacity > 0].to_frame("members")
    return quotas.assign(
        field=min(MAX_EXPLORER_FIELD_STARS_PER_CLUSTER, MAX_EXPLORER_FIELD_STARS // max(len(quotas), 1))
    )


def apply_quotas(stars: pd.DataFrame, quotas: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `stars`, a result of `query_cluster_stars`, that are within the smaller `quotas`."""
    limits = quotas.reindex(stars.cluster_id, fill_value=0)
    return stars[stars.sample_rank <= np.where(stars.probability.isna(), limits.field, limits.members)]


def query_cluster_stars(tables: StudyTables, clusters: pd.DataFrame, quotas: pd.DataFrame) -> PendingRows:
    """Query each cluster's members and the field stars within twice its radius, up to `quotas`.

    A field star has a null probability. `sample_rank` numbers each cluster's members, and separately its field stars,
    in a deterministic pseudorandom order.
    """
    rows = clusters.join(quotas, "cluster_id", how="inner")
    rows = rows.assign(radius_deg=np.fmax(2 * rows.radius_deg, MIN_CONE_RADIUS_DEG))
    cones = rows[["cluster_id", "ra_deg", "dec_deg", "radius_deg", "members", "field"]].itertuples(index=False)
    return tables.submit_query("cluster_stars", cones=list(cones) or [EMPTY_CONE])
