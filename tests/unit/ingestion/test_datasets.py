"""Sequences of loads into one dataset."""

import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from starhouse.ingestion.metadata_views import read_metadata_tables
from starhouse.readers import limits
from starhouse.readers.formats import text
from starhouse.storage import delta
from starhouse_udfs.errors import InputError, NameCollisionError, NotFoundError, StorageError

STAR_HEADER = "source_id,ra,dec,parallax,pmra,pmdec"


def test_load_appends_new_files_skips_unchanged_files_and_replaces_changed_files(dataset):
    first, second = dataset.write_file("a.csv", "x,y\n1,1\n2,2\n"), dataset.write_file("b.csv", "x,y\n3,3\n")
    dataset.load_files(first)
    assert dataset.load_files(first, second).format_lines() == [
        "Loaded 1 row from b.csv; raw.d now holds 3 rows from 2 files."
    ]

    first.touch()
    assert not dataset.load_files(first, second, shutil.copy(first, dataset.directory / "copy.csv")).has_changed
    assert delta.get_version(dataset.path) == 1

    before = first.stat()
    first.write_text("x,y\n7,7\n8,8\n")
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    dataset.load_files(first)
    assert dataset.read_columns("x") == [7, 8, 3]
    protocol = DeltaTable(dataset.path).protocol()
    assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 2)


def test_moved_then_changed_file_leaves_no_stale_rows(dataset):
    dataset.load_files(old := dataset.write_file("a.csv", "x,y\n1,1\n"))
    dataset.load_files(new := old.rename(dataset.directory / "b.csv"))
    new.write_text("x,y\n2,2\n")
    dataset.load_files(new)
    assert dataset.read_columns("x") == [2]


def test_exact_load_removes_other_files_only_with_may_replace(dataset):
    first, same_name_file = dataset.write_file("one/a.csv", "x,y\n1,1\n"), dataset.write_file("two/a.csv", "x,z\n2,2\n")
    dataset.load_files(first, exact=True, may_replace=False)
    first.write_text("x,y\n3,3\n")
    dataset.load_files(first, exact=True, may_replace=False)
    with pytest.raises(NameCollisionError, match=r"already holds .*one/a\.csv.*--study"):
        dataset.load_files(same_name_file, exact=True, may_replace=False)
    assert dataset.read_columns("x") == [3]

    dataset.load_files(same_name_file, exact=True)
    assert [field.name for field in DeltaTable(dataset.path).schema().fields] == ["x", "z", "_file", "_row", "_release"]
    assert dataset.read_columns("x") == [2]


def test_load_with_one_truncated_file_writes_nothing(dataset):
    dataset.load_files(dataset.write_file("a.csv", "x,y\n1,1\n"))
    before = sorted(dataset.path.rglob("*"))
    with pytest.raises(InputError, match=r"c\.csv: the file stops in the middle"):
        dataset.load_files(dataset.write_file("b.csv", "x,y\n2,2\n"), dataset.write_file("c.csv", "x,y\n3,3\n4"))
    assert sorted(dataset.path.rglob("*")) == before


def test_malformed_rows_are_recorded_until_the_file_is_corrected(dataset):
    path = dataset.write_file("a.csv", "x,y\n1,1\n2\n3,3\n")
    dataset.load_files(path)
    assert "Rejected 1 malformed row; the first is in a.csv, line 3" in dataset.load_files(path).format_lines()[1]
    assert read_metadata_tables(dataset.warehouse)["malformed_rows"]["line"].to_pylist() == [3]
    path.write_text("x,y\n1,1\n2,2\n3,3\n")
    dataset.load_files(path)
    assert not read_metadata_tables(dataset.warehouse)["malformed_rows"]


def test_types_widen_across_files_and_are_restored_when_a_file_is_removed(dataset):
    first = dataset.write_file("a.csv", f"n,code,big,gap\n1,5,{2**53 + 1},\n")
    dataset.load_files(first)
    dataset.load_files(dataset.write_file("b.csv", "N,code,big,gap\n0.5,007,0.5,x\n"))
    assert dataset.read_columns("n", "code", "big", "gap") == [
        {"n": 1.0, "code": "5", "big": str(2**53 + 1), "gap": None},
        {"n": 0.5, "code": "007", "big": "0.5", "gap": "x"},
    ]
    dataset.load_files(first, exact=True)
    assert dataset.read_columns("code") == [5]


def test_wider_value_in_a_late_chunk_widens_the_earlier_rows(dataset, monkeypatch):
    monkeypatch.setattr(text, "_FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 2000)
    dataset.load_files(dataset.write_file("a.csv", "n,code,late\n" + "1,100,\n" * 2000 + "1.5,007,x\n"))
    rows = dataset.read_columns("n", "code", "late")
    assert (rows[0], rows[-1]) == ({"n": 1, "code": "100", "late": None}, {"n": 1.5, "code": "007", "late": "x"})


def test_small_ids_that_collide_across_files_move_to_source_id_in_file(dataset):
    north = dataset.write_file("north.csv", f"{STAR_HEADER}\n1,10,50,1,1,1\n2,11,51,1,1,1\n")
    dataset.load_files(north, dataset.write_file("overlap.csv", f"{STAR_HEADER}\n2,11,51,1,1,1\n3,12,52,1,1,1\n"))
    assert dataset.read_columns("source_id") == [1, 2, 2, 3]

    summary = dataset.load_files(dataset.write_file("south.csv", f"{STAR_HEADER}\n1,10,-50,1,1,1\n"))
    assert "source_id" not in summary.manifest.columns
    assert dataset.read_columns("source_id_in_file") == [1, 2, 2, 3, 1]
    assert "row numbers" in summary.warnings[0]


def test_small_ids_that_collide_within_a_file_are_not_used_as_source_id(dataset):
    summary = dataset.load_files(
        dataset.write_file("joined.csv", f"{STAR_HEADER}\n1,10,50,1,1,1\n2,11,51,1,1,1\n1,10,-50,1,1,1\n")
    )
    assert "source_id" not in summary.manifest.columns


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (f"{STAR_HEADER},ref_epoch\n2,1,1,1,1,1,2016.0\n", "is DR3 or EDR3 but the rest of dataset d is DR2"),
        ("source_id,ra,dec\n2,1,1\n", "no column parallax, pmra, pmdec"),
    ],
)
def test_file_with_another_release_or_missing_astrometry_is_rejected(dataset, second, cause):
    dataset.load_files(dataset.write_file("a.csv", f"{STAR_HEADER},ref_epoch\n1,1,1,1,1,1,2015.5\n"))
    with pytest.raises(InputError, match=cause):
        dataset.load_files(dataset.write_file("b.csv", second))
    assert dataset.read_columns("source_id") == [1]


def test_already_loaded_file_without_a_required_column_is_rejected(dataset):
    dataset.load_files(path := dataset.write_file("a.csv", "x,y\n1,2\n"))
    with pytest.raises(InputError, match="no column ra"):
        dataset.load_files(path, required_columns=["ra"])


def test_file_without_rows_is_rejected_unless_another_file_has_rows(dataset):
    with pytest.raises(InputError, match="no rows"):
        dataset.load_files(dataset.write_file("in/a.csv", "x,y\n"))
    dataset.write_file("in/b.csv", "x,y\n1,2\n")
    assert dataset.load_files(dataset.directory / "in").manifest.rows == 1


def test_directories_and_globs_are_expanded_and_existing_paths_are_literal(dataset):
    for i, name in enumerate(["in/a.csv", "in/deep/b.CSV", "in/.hidden/c.csv", "in/README.txt", "[x].csv", "e1.csv"]):
        dataset.write_file(name, f"x,y\n{i},0\n")
    dataset.load_files(dataset.directory / "in", dataset.directory / "[x].csv", dataset.directory / "e*.csv")
    assert sorted(dataset.read_columns("x")) == [0, 1, 4, 5]
    with pytest.raises(NotFoundError, match="does not exist"):
        dataset.load_files(dataset.directory / "nothing*")


def test_hats_collection_loads_only_the_main_catalogue_partitions(dataset):
    dataset.write_file("gaia/collection.properties", "hats_primary_table_url=main\n")
    dataset.write_file("gaia/main/hats.properties", "dataproduct_type=object\n")
    dataset.write_file("gaia/main/partition_info.csv", "Norder,Npix\n1,4\n1,5\n")
    relative_paths = [
        "main/dataset/Norder=1/Dir=0/Npix=4",
        "main/dataset/Norder=1/Dir=0/Npix=5",
        "main/dataset/data_thumbnail",
    ]
    for i, relative_path in enumerate([*relative_paths, "margin/dataset/Norder=1/Dir=0/Npix=4"]):
        path = dataset.write_file(f"gaia/{relative_path}.parquet", "")
        pq.write_table(pa.table({"ra": [float(i)], "dec": [0.0], "flux": [[1, 2]]}), path)
    dataset.load_files(dataset.directory / "gaia")
    assert dataset.read_columns("ra", "Norder", "flux") == [{"ra": i, "Norder": 1, "flux": "[1, 2]"} for i in (0, 1)]


def test_load_after_an_external_write_is_rejected(dataset):
    dataset.load_files(path := dataset.write_file("a.csv", "x,y\n1,2\n"))
    write_deltalake(dataset.path, DeltaTable(dataset.path).to_pyarrow_table(), mode="append")
    with pytest.raises(StorageError, match="Another tool has written"):
        dataset.load_files(path)
