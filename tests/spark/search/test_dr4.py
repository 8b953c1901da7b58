"""DR4's parallax bias, from the simulator and the raw table to cluster distances."""

import numpy as np
import pandas as pd
import pytest

from starhouse.ingestion import ingest_files
from starhouse.report.findings.search import describe_search
from starhouse.storage.warehouse import Warehouse
from tests.support.search_skies import simulate_dr4_field

SKIP_GATE = ("--exclude", "int_quality__stars_gate")


def create_warehouse(directory, **tables):
    """Return a warehouse whose dataset `dr4` has one file for each table."""
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet")
    warehouse = Warehouse.from_location(directory / "warehouse")
    ingest_files(None, warehouse, [directory / f"{name}.parquet" for name in tables], "dr4")
    return warehouse


def test_simulated_dr4_cluster_at_3_kpc_is_found_within_one_percent(dbt, tmp_path):
    warehouse = create_warehouse(tmp_path, field=simulate_dr4_field(0))
    study = dbt(warehouse, "run", "-s", "+star_clusters", *SKIP_GATE, study="dr4", steps=["search"])
    (cluster,) = study.read_table("star_clusters").itertuples()
    assert cluster.parallax_distance_pc == pytest.approx(3000, rel=0.01)
    assert cluster.distance_pc == pytest.approx(3000, rel=0.01)
    assert cluster.log_age == pytest.approx(np.log10(400e6), abs=0.15)
    assert 0.005 < cluster.parallax_error_mas < 0.006
    assert 0.008 < cluster.pmra_error_mas_yr < 0.01
    assert cluster.flags == ""


def test_known_dr4_clusters_are_at_2000_pc_with_complete_partial_or_missing_bias(dbt, shared, tmp_path):
    """Four copies of one cluster. The file without the bias column also repeats the stars of `complete`."""
    source = pd.read_csv(shared / "faults/astrometry/dr4_cluster_at_2000pc.csv").drop(columns="designation")
    complete, partial, missing, shifted = (
        source.assign(cluster=name, source_id=source.source_id + index)
        for index, name in enumerate(["complete", "partial", "missing", "shifted"])
    )
    for stars in (partial, shifted):
        stars[["parallax", "tentative_parallax_bias"]] += 0.03
    partial.loc[::4, "tentative_parallax_bias"] = np.nan
    warehouse = create_warehouse(
        tmp_path,
        a=pd.concat([complete, missing]).drop(columns="tentative_parallax_bias"),
        b=pd.concat([complete, partial, shifted]),
    )
    selection = ("-s", "+int_search__clusters", *SKIP_GATE)
    study = dbt(warehouse, "run", *selection, study="dr4", steps=["search"], cluster_column="cluster")
    clusters = study.read_table("int_search__clusters").set_index("given_name").sort_index()
    assert clusters.distance_pc.tolist() == pytest.approx([2000] * 4, abs=5)
    assert clusters.parallax_zero_point_mas.tolist() == pytest.approx([-0.056, -0.056, -0.026, -0.026])
    assert clusters.parallax_error_mas.tolist() == pytest.approx([0.0056, 0.0563, 0.0151, 0.0056], abs=1e-4)
    assert clusters["flags"].tolist() == ["", "missing_parallax_bias", "", ""]
    stars = study.read_table("stars").set_index("source_id").loc[complete.source_id]
    assert stars.parallax_mas.tolist() == complete.parallax.tolist()
    assert set(stars.tentative_parallax_bias_mas) == {-0.056}

    marts = {"star_clusters": clusters.reset_index(names="name")}
    findings = describe_search(lambda name: marts.get(name, pd.DataFrame()), {"cluster_column": "cluster"})
    assert "Most members of 1 cluster have no tentative_parallax_bias" in " ".join(findings)


def test_release_setting_overrides_dr3_inferred_from_shared_columns(dbt, tmp_path):
    stars = simulate_dr4_field(0)[["source_id", "ra", "dec", "parallax", "pmra", "pmdec"]].assign(pseudocolour=1.5)
    study = dbt(create_warehouse(tmp_path, field=stars), "run", "-s", "stars", study="dr4", release="DR4")
    assert study.read_table("stars")[["release", "epoch_year"]].drop_duplicates().to_numpy().tolist() == [
        ["DR4", 2017.5]
    ]
