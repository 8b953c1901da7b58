"""Which files of a directory or zip archive are loaded, and how the others are reported."""

import gzip
import shutil
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pandas as pd
import pytest

from starhouse.ingestion import fingerprints
from starhouse.storage.locations import parse_location
from starhouse.storage.object_path import ObjectPath
from starhouse_udfs.errors import InputError, ServiceUnavailableError
from tests.support import loading

LICENSE_TEXT = """Example Licence

Copyright (c) 2024, The Example Authors

Anyone may copy, change and share these files, provided that
this notice, and the list of authors, stay with every copy.
"""
SKIPPED_FILES = {
    "LICENSE": LICENSE_TEXT,
    "LICENSE.txt": "CC-BY-4.0\n",
    "license-data.txt": LICENSE_TEXT,
    "notes.txt": LICENSE_TEXT,
    "README.txt": "column\tmeaning\nx\tthe row's id\n",
    "README.md": "| x | y |\n|---|---|\n| 1 | 2 |\n",
    "_MD5SUM.txt": f"{'0a' * 16}  a.csv\n{'1b' * 16}  b.csv\n",
    "_SUCCESS": "",
    ".hidden.csv": "x,y\n-1,0\n",
    "~$book.xlsx": "owner",
    "a.csv.bak": "x,y\n-2,0\n",
    "metadata.json": '{"rows": 1}',
    "plot.py": "x,y = 1,2\nu,v = 3,4\n",
}
DATA_NAMES = ["a.csv", "licenses_2024.csv", "license.txt", "readme_counts.csv", "md5sums.csv", "_2024.csv", "part-0"]


@pytest.fixture(params=["directory", "zip"])
def input_loader(request, dataset, capsys):
    """A function that loads the directory `in`, or a zip archive of it, and returns the console output."""

    def load_inputs():
        path = dataset.directory / "in"
        summary = dataset.load_files(shutil.make_archive(path, "zip", path) if request.param == "zip" else path)
        return capsys.readouterr().err + "\n".join(summary.format_lines())

    return load_inputs


def test_every_file_is_loaded_or_named_as_skipped(dataset, input_loader):
    for name, content in SKIPPED_FILES.items():
        dataset.write_file(f"in/{name}", content)
    for index, name in enumerate(DATA_NAMES):
        dataset.write_file(f"in/{name}", f"x,y\n{index},0\n")
    directory = dataset.directory / "in"
    dataset.write_file("in/_temporary/b.csv", "x,y\n-3,0\n")
    (directory / "b.csv.zst").write_bytes(zstd.compress(b"x,y\n7,0\n"))
    (directory / "export.gz").write_bytes(gzip.compress(b"x;y\n8;0\n"))
    pd.DataFrame({"x": [9], "y": [0]}).to_parquet(directory / "download")
    workbook = openpyxl.Workbook()
    workbook.active.append(["x", "y"])
    workbook.active.append([10, 0])
    workbook.save(directory / "macros.xlsm")
    archives = [
        shutil.make_archive(directory / "nested", archive_format, directory / "_temporary")
        for archive_format in ("zip", "gztar")
    ]

    output = input_loader()

    assert sorted(dataset.read_columns("x")) == list(range(11))
    for name in [*SKIPPED_FILES, "_temporary", *(archive.rpartition("/")[2] for archive in archives)]:
        assert f" {name}," in output or f" {name} (" in output


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "nor in a supported format"),
        ("export", b"\xd0\xcf\x11\xe0" + bytes(600), "nor in a supported format"),
        ("b.feather", b"ARROW1" + bytes(600), "nor in a supported format"),
        ("b.csv.lz4", b"\x04\x22\x4d\x18" + bytes(600), "nor in a supported format"),
        ("b.txt.gz", gzip.compress(b"x,y\n1,2\n")[:-12], "truncated or corrupt"),
    ],
    ids=["xls", "xls without suffix", "feather", "lz4", "truncated gzip"],
)
def test_unreadable_data_file_stops_the_load_with_its_cause(dataset, input_loader, name, content, cause):
    dataset.write_file("in/a.csv", "x,y\n1,2\n").with_name(name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        input_loader()
    assert not dataset.path.exists()


def test_files_named_license_are_loaded(dataset, shared):
    dataset.load_files(shared / "faults/safety/license_prefix")
    assert sorted(dataset.read_columns("customer")) == [f"C{index:04}" for index in range(300)]


def test_linked_directory_is_named_and_broken_data_link_stops_the_load(dataset, capsys):
    directory = dataset.write_file("in/a.csv", "x,y\n1,2\n").parent
    (directory / "linked").symlink_to(dataset.write_file("other/b.csv", "x,y\n3,4\n").parent)
    dataset.load_files(directory)
    assert dataset.read_columns("x") == [1]
    assert "linked (link to a directory" in capsys.readouterr().err

    (directory / "c.csv").symlink_to("absent.csv")
    with pytest.raises(InputError, match=r"c\.csv is a pipe, a device or a broken link"):
        dataset.load_files(directory)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_zip_with_repeated_member_name_is_rejected(dataset):
    with zipfile.ZipFile(path := dataset.directory / "in.zip", "w") as archive:
        archive.writestr("a.csv", "x,y\n1,2\n")
        archive.writestr("a.csv", "x,y\n3,4\n")
    with pytest.raises(InputError, match=r"two members named a\.csv"):
        dataset.load_files(path)


def test_dr4_parquet_in_region_directories_loads_with_exact_values(dataset, shared):
    stars = pd.read_csv(shared / "data/dr4/beta_pic_dr4.csv", float_precision="round_trip")
    stars = stars.assign(region=stars.source_id // 2**59)
    stars.to_parquet(dataset.directory / "gaia_source", partition_cols=["region"], index=False)
    dataset.write_file("gaia_source/_MD5SUM.txt", SKIPPED_FILES["_MD5SUM.txt"])
    dataset.write_file("gaia_source/_license.txt", LICENSE_TEXT)

    manifest = dataset.load_files(dataset.directory / "gaia_source").manifest

    assert (manifest.release, len(manifest.files)) == ("DR4", stars.region.nunique())
    columns = ["source_id", "region", "parallax", "tentative_parallax_bias"]
    loaded = pd.DataFrame(dataset.read_columns(*columns)).set_index("source_id").loc[stars.source_id].reset_index()
    pd.testing.assert_frame_equal(loaded, stars[columns], check_exact=True)


def test_parquet_object_on_s3_keeps_its_partition_column(reader, monkeypatch):
    def download_file(source, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": np.arange(2)}).to_parquet(target)

    monkeypatch.setattr(loading, "INPUT_STORAGE", loading.INPUT_STORAGE._replace(download_file=download_file))
    monkeypatch.setattr(ObjectPath, "is_file", lambda path: path.name == "part.parquet")
    assert reader(parse_location("s3://bucket/run=1/gaia_source/region=7/part.parquet")).table.to_pydict() == {
        "x": [0, 1],
        "region": [7, 7],
        "_row": [1, 2],
    }


OUTAGE = ServiceUnavailableError("S3 cannot be reached")


def raise_outage(*_):
    raise OUTAGE


@pytest.mark.parametrize(
    "target", ["starhouse.readers.formats.registry.open_stream", "starhouse.readers.formats.text._parse_with_arrow"]
)
def test_retryable_error_in_a_reader_passes_through_the_load_unchanged(dataset, monkeypatch, target):
    monkeypatch.setattr(target, raise_outage)
    with pytest.raises(ServiceUnavailableError) as raised:
        dataset.load_files(dataset.write_file("a.csv", "x,y\n1,2\n"))
    assert raised.value is OUTAGE


def test_outage_while_deltalake_reads_an_input_is_not_reported_as_corruption(monkeypatch):
    def fail_in_deltalake(_):
        monkeypatch.setattr(ObjectPath, "is_dir", raise_outage)
        raise OSError("error sending request")

    monkeypatch.setattr(ObjectPath, "is_dir", lambda _: True)
    monkeypatch.setattr(fingerprints, "open_delta_table", fail_in_deltalake)
    with pytest.raises(ServiceUnavailableError) as raised:
        fingerprints.compute_fingerprint("s3://bucket/table")
    assert raised.value is OUTAGE
