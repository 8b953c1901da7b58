"""Score the search and the HDBSCAN recipe on real Gaia fields, against published members.

Each field is loaded and built by the dbt models with default settings, which takes about five minutes for the 34
fields. --no-spark calls the tile search directly, and takes about 30 seconds.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import search_tools as tools
from starhouse.storage.warehouse import Warehouse
from tests.support.search_fields import Search, evaluate_search, search_without_spark


def search_with_spark(warehouse: Warehouse, study: str, stars: pd.DataFrame) -> pd.DataFrame:
    tools.build_models(warehouse, study, ["+int_search__members"])
    return tools.read_study_members(warehouse, study, stars)


def search_with_recipe(warehouse: Warehouse, study: str, stars: pd.DataFrame) -> pd.DataFrame:
    from benchmarks import recipe

    return recipe.search_with_hdbscan(stars, "hdbscan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tools.add_shared_argument(parser)
    parser.add_argument("--data", type=Path, help="an alternative directory with fields/ and published_members.csv")
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--no-recipe", action="store_true")
    args = parser.parse_args()
    searches: dict[str, Search] = {"starhouse": search_without_spark if args.no_spark else search_with_spark}
    if not args.no_recipe:
        searches["recipe"] = search_with_recipe
    with tempfile.TemporaryDirectory() as directory:
        warehouse, data_directory = Warehouse.from_location(Path(directory)), args.data or args.shared / "data"
        results = {
            name: evaluate_search(search, warehouse, args.shared, data_directory) for name, search in searches.items()
        }
    print(results["starhouse"][1])
    print(pd.DataFrame({name: scores for name, (scores, _) in results.items()}).T.round(3).to_markdown())


if __name__ == "__main__":
    main()
