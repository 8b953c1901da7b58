"""Above 100,000 rows, only potential duplicates are numbered. The results must equal those of numbering every row."""

import numpy as np
import pandas as pd

from starhouse.ingestion import ingest_files
from starhouse.storage.warehouse import Warehouse


def ingest_tables(directory, **tables):
    warehouse = Warehouse.from_location(directory / "warehouse")
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet")
    with warehouse.acquire_write_lock():
        ingest_files(None, warehouse, [directory / f"{name}.parquet" for name in tables], "large")
    return warehouse


def test_large_overlapping_files_keep_each_stars_most_complete_row(dbt, tmp_path):
    rng = np.random.default_rng(0)
    stars = pd.DataFrame(rng.uniform(1, 80, (120_000, 6)), columns=["ra", "dec", "parallax", "pmra", "pmdec", "ruwe"])
    stars["source_id"] = 2**40 + rng.permutation(len(stars)) * 4096
    warehouse = ingest_tables(tmp_path, a=stars[:70_000].drop(columns="ruwe"), b=stars[50_000:])
    actual = dbt(warehouse, "run", "-s", "stars", study="large").read_table("stars").set_index("source_id")
    expected = stars.assign(ruwe=stars.ruwe.where(stars.index >= 50_000)).set_index("source_id")
    pd.testing.assert_series_equal(actual.ruwe.sort_index(), expected.ruwe.sort_index())


def test_duplicate_rows_get_distinct_draws_independent_of_row_order(dbt, tmp_path_factory):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 600, (120_000, 2)), columns=["a", "b"])
    assert 0.1 < table.duplicated(keep=False).mean() < 0.9
    draws = []
    for rows in (table, table[::-1].reset_index(drop=True)):
        warehouse = ingest_tables(tmp_path_factory.mktemp("duplicates"), rows=rows)
        study = dbt(warehouse, "run", "-s", "int_partition__rows", study="large", features=["a", "b"])
        actual = study.read_table("int_partition__rows")
        assert sorted(actual.point_id) == list(range(1, len(table) + 1))
        assert actual.draw.is_unique
        draws.append(actual.sort_values("draw")[["x0", "x1", "draw"]].to_numpy())
    assert np.array_equal(*draws)
