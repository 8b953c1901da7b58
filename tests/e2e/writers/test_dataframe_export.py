"""Reading marts into pandas, astropy, Polars and DuckDB."""

import astropy.units as u
import duckdb
import pandas as pd
import polars as pl
from deltalake import DeltaTable

import starhouse

LARGE_ID = 2**62 + 1  # Not representable as a float64.


def test_to_pandas_returns_the_mart_with_units_and_provenance(sample):
    rows = starhouse.to_pandas(f"{sample.name}.star_cluster_members", sample.warehouse.root)
    actual, expected = (
        frame.sort_values(["cluster_id", "source_id"], ignore_index=True)
        for frame in (rows, sample.read_table("star_cluster_members"))
    )
    pd.testing.assert_frame_equal(actual, expected.astype({"is_off_sequence": "boolean", "is_off_velocity": "boolean"}))
    assert rows.attrs["units"]["pmra_mas_yr"] == "mas/yr"
    assert rows.attrs["runs"][0]["settings"]["seed"] == 0


def test_to_astropy_preserves_units_nulls_and_large_ids(sample):
    sql = f"""
        select distance_pc, id, flag, text from {sample.name}.star_clusters
        cross join (values ({LARGE_ID}, true, 'a'), (null, null, null)) as t (id, flag, text)
        where cluster_id = 1 order by id nulls last
    """
    table = starhouse.to_astropy(sql, sample.warehouse.root)
    assert table["distance_pc"].unit == u.pc and "parallax" in table["distance_pc"].description
    assert [table[name].tolist() for name in ("id", "flag", "text")] == [[LARGE_ID, None], [True, None], ["a", None]]
    assert table.meta["runs"][0]["study"] == sample.name


def test_polars_and_duckdb_read_the_ids_of_a_mart(sample):
    table_directory = str(sample.warehouse.get_table_path(sample.name, "star_cluster_members"))
    expected = sorted(sample.read_table("star_cluster_members").source_id)
    assert expected == pl.read_delta(table_directory)["source_id"].sort().to_list()
    members = duckdb.read_parquet(DeltaTable(table_directory).file_uris())
    assert expected == [source_id for (source_id,) in members.select("source_id").order("source_id").fetchall()]


def test_computed_column_has_the_unit_of_its_suffix_only_in_a_query_on_stars(sample):
    columns = "1d as size_kpc, 1d as age_myr_low, 1d as stars_per_pc, 1d as ra"
    star_units, other_units = (
        starhouse.to_pandas(f"select {columns} from {table} limit 1", sample.warehouse.root).attrs["units"]
        for table in (f"{sample.name}.stars", "range(1)")
    )
    assert (star_units, other_units) == ({"size_kpc": "kpc", "age_myr_low": "Myr", "ra": "deg"}, {})
