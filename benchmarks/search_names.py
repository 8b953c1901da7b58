"""Check the names from OpenNGC against Hunt & Reffert's, on their clusters and on our detections in the real cones.

A name is confirmed if the published names of the cluster include one of its own.
"""

import argparse
import re
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import search_tools as tools
from starhouse.pipeline.context import RunContext
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.steps.common_names import create_common_names
from tests.support.search_models import run_search_model
from tests.support.search_tools import ingest_file, read_table

CATALOGUE_COLUMNS = {
    "ra": "ra_deg",
    "dec": "dec_deg",
    "parallax": "parallax_mas",
    "pmra": "pmra_mas_yr",
    "pmdec": "pmdec_mas_yr",
    "r50": "half_radius_deg",
    "N": "n_members",
}
MIN_LISTED_MEMBERS = 15  # in a cone, for a published cluster to count


def split_names(*lists: object) -> set[str]:
    """Return the names in comma-separated `lists`, in lower case and without spaces or underscores."""
    return set(re.sub("[ _]", "", ",".join(names for names in lists if isinstance(names, str))).lower().split(","))


def print_comparison(names: pd.DataFrame) -> None:
    """Print the counts for `names`, which has our `name` and `other_names`, and the `published` names."""
    is_named, is_ngc = ~names["name"].str.startswith("SH J"), names["published"].str.match("NGC", na=False)
    agrees = names.apply(
        lambda row: bool(split_names(row["name"], row.other_names) & split_names(row.published)), axis=1
    )
    print(
        f"{(agrees & is_ngc).sum()} of {is_ngc.sum()} NGC clusters are named; {is_named.sum()} of {len(names)} in all."
    )
    print("Names that the published ones do not confirm:")
    print(names.loc[is_named & ~agrees, ["name", "published"]].to_markdown(index=False), end="\n\n")


def name_catalogue_entries(context: RunContext, catalogue: pd.DataFrame) -> pd.DataFrame:
    """Name each entry of `catalogue` as if it were a detected cluster."""
    spark = context.get_session()
    clusters = catalogue[list(CATALOGUE_COLUMNS)].rename(columns=CATALOGUE_COLUMNS).reset_index(names="cluster_id")
    inputs = {
        "int_search__clusters": spark.createDataFrame(clusters).selectExpr("*", "string(null) as given_name"),
        "int_search__common_names": create_common_names(spark),
    }
    names = run_search_model(spark, "int_search__names", inputs).toArrow().to_pandas().set_index("cluster_id")
    return names.assign(published=catalogue["name"] + "," + catalogue["AllNames"].fillna(""))


def name_cone_clusters(warehouse: Warehouse, shared: Path, directory: Path) -> pd.DataFrame:
    """Search all the cones as one dataset with no catalogue, and add the published name of each detection.

    A published cluster belongs to the detection that holds most of its members, or to an unnamed row if none does.
    """
    stars = pd.concat(map(pd.read_parquet, sorted(shared.glob("data/fields/*.parquet")))).drop_duplicates("source_id")
    columns = stars.filter(regex="^(source_id|ra|dec|(parallax|pmra|pmdec)(_error)?|phot_g_mean_mag)$")
    columns.to_parquet(directory / "cones.parquet", index=False)
    ingest_file(warehouse, directory / "cones.parquet", "cones")
    tools.build_models(warehouse, "cones", ["+int_search__names"])
    listed = pd.read_csv(shared / "data/published_members.csv").query("probability >= 0.5")
    listed = listed.groupby("cluster").filter(lambda members: len(members) >= MIN_LISTED_MEMBERS)
    pairs = listed.merge(read_table(warehouse, "cones", "int_search__members"), "left", on="source_id")
    owners = pairs.groupby("cluster")["cluster_id"].agg(lambda ids: ids.mode().min()).reset_index()
    names = read_table(warehouse, "cones", "int_search__names").merge(owners, "outer", on="cluster_id")
    return names.rename(columns={"cluster": "published"}).fillna({"name": "SH J"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    shared = parser.parse_args().shared
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse.from_location(Path(directory, "warehouse"))
        catalogue = pd.read_csv(shared / "data/catalogues/catalogue_hunt_reffert2024.csv")
        print("Hunt & Reffert (2024):")
        print_comparison(name_catalogue_entries(RunContext(warehouse), catalogue))
        print("Cones:")
        print_comparison(name_cone_clusters(warehouse, shared, Path(directory)))


if __name__ == "__main__":
    main()
