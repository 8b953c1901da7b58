"""Compare distance moduli from parallaxes alone with the medians of published photometric fits."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import search_tools as tools
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.thresholds import MEMBER_PROBABILITY
from tests.support.search_tools import ingest_file, read_table

MAG_PER_LN = 5 / np.log(10)  # derivative of the distance modulus with respect to ln(distance)


def compare_moduli(
    warehouse: Warehouse, study: str, published_members: pd.DataFrame, published_moduli: pd.Series, **settings: object
) -> None:
    """Print the offsets in modulus. A published cluster is matched to the detection with the most of its members."""
    tools.build_models(warehouse, study, ["+int_search__clusters"], **settings)
    members = read_table(warehouse, study, "int_search__members").query(f"probability >= {MEMBER_PROBABILITY}")
    pairs = (
        members.merge(published_members[["cluster", "source_id"]]).value_counts(["cluster", "cluster_id"]).reset_index()
    )
    matched_clusters = (
        pairs.drop_duplicates("cluster")
        .merge(read_table(warehouse, study, "int_search__clusters"))
        .set_index("cluster")
    )
    offset = (5 * np.log10(matched_clusters["distance_pc"] / 10) - published_moduli).dropna()
    error = (MAG_PER_LN * matched_clusters["distance_error_pc"] / matched_clusters["distance_pc"])[offset.index]
    print(
        f"{study}: {len(offset)} clusters, median offset {offset.median():+.3f} mag, median absolute "
        f"{offset.abs().median():.3f}; {(offset.abs() < error).mean():.0%} within their errors"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    data_directory = parser.parse_args().shared / "data"
    medians = pd.read_csv(data_directory / "ages/published_parameters.csv", index_col="cluster")["dm_median"]
    with tempfile.TemporaryDirectory() as directory:
        warehouse, cones = Warehouse.from_location(Path(directory, "warehouse")), Path(directory, "cones.parquet")
        fields = pd.concat(pd.read_parquet(file) for file in sorted(data_directory.glob("fields/*dr3*.parquet")))
        fields.to_parquet(cones, index=False)
        ingest_file(warehouse, cones, "cones")
        compare_moduli(warehouse, "cones", pd.read_csv(data_directory / "published_members.csv"), medians)

        ingest_file(warehouse, data_directory / "sky/distant_clusters_edr3.parquet", "distant")
        fits = pd.read_csv(data_directory / "sky/distant_clusters_edr3_parameters.csv", index_col="cluster")
        published_members = pd.read_csv(data_directory / "sky/distant_clusters_edr3_members.csv")
        compare_moduli(warehouse, "distant", published_members, fits["distance_modulus_mag"])

        published_members = ingest_file(warehouse, data_directory / "ages/members_edr3.parquet", "lists")
        compare_moduli(
            warehouse,
            "lists",
            published_members,
            medians,
            cluster_column="cluster",
            parallax_zero_point=0,
            release="EDR3",
        )


if __name__ == "__main__":
    main()
