"""The marts that `starhouse run` builds from a Gaia catalogue."""

import pandas as pd
from deltalake import DeltaTable

from tests.support.uniform_stars import generate_stars

PARTITION_MARTS = ("scopes", "fits", "validity_indices", "k_votes", "best_k", "clusters", "cluster_members")


def test_gaia_source_ids_and_designations_equal_input_ids(blanco1, shared):
    input_ids = pd.read_csv(shared / "data/formats/blanco1_dr2.csv", dtype=str).source_id
    stars = blanco1.read_table("stars")
    assert sorted(stars.source_id.astype(str)) == sorted(stars.designation.str.split().str[-1]) == sorted(input_ids)


def test_every_mart_is_non_empty_and_flat_with_delta_reader_version_1(blanco1):
    marts = [name for name in blanco1.warehouse.list_tables("blanco1") if not name.startswith("int_")]
    assert {"stars", "filter_funnel", "quality_results", *PARTITION_MARTS} <= set(marts)
    for name in marts:
        table = DeltaTable(blanco1.warehouse.get_table_path("blanco1", name))
        rows = table.to_pyarrow_table()
        assert table.protocol().min_reader_version == 1
        assert rows.num_rows > 0, name
        assert [field.name for field in rows.schema if field.type.num_fields] == [], name
        has_input_columns = name == "clustered_rows"
        assert has_input_columns or "designation" in rows.column_names or "source_id" not in rows.column_names, name


def test_funnel_output_count_equals_member_count(blanco1):
    funnel = blanco1.read_table("filter_funnel").query("branch == 'partition'").sort_values("cut_order")
    assert funnel.rows_in.iloc[0] == 14_269
    assert (
        funnel.rows_out.iloc[-1]
        == len(blanco1.read_table("cluster_members"))
        == blanco1.read_table("clusters").n_members.sum()
    )


def test_field_with_only_imprecise_parallaxes_is_searched_but_not_partitioned(run_study, tmp_path):
    generate_stars().assign(parallax_error=5).to_csv(tmp_path / "far.csv", index=False)
    study = run_study("far", tmp_path / "far.csv")
    assert "no row to partition (imprecise parallax: 200)" in study.outcome.out
    assert "found no star cluster" in study.outcome.out
    assert study.read_table("cluster_members").empty
