"""Seeded property tests of the readers, against Python's parsers and astropy's writers."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pytest
from astropy.io import votable as astropy_votable
from astropy.table import MaskedColumn, Table
from hypothesis import given, settings
from hypothesis import strategies as st

from starhouse.readers import limits
from starhouse.readers.formats import text, votable
from starhouse_udfs.errors import InputError

DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, max_examples=60, database=None)
FINITE_DOUBLES = st.floats(allow_nan=False, allow_infinity=False)
LABELS = st.text("ab é'\",;|\t\n{}#=", max_size=6).map(lambda label: f"k{label}z")
ROW_LISTS = st.lists(
    st.tuples(st.integers(-(2**63), 2**63 - 1), st.none() | FINITE_DOUBLES, LABELS), min_size=1, max_size=40
)


@DETERMINISTIC_SETTINGS
@given(ROW_LISTS, st.sampled_from(",;|\t"), st.sampled_from(["\n", "\r\n"]), st.integers(20, 400))
def test_csv_module_output_round_trips(reader, rows, separator, line_ending, block_bytes):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=line_ending).writerows([("key", "value", "label"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "SAMPLE_LINES", 10)
        patch.setattr(text, "_FIRST_BLOCK_BYTES", block_bytes)
        patch.setattr(limits, "CHUNK_BYTES", block_bytes)
        result = reader(buffer.getvalue())
    assert [(row["key"], row.get("value"), row["label"]) for row in result.table.to_pylist()] == rows
    assert result["_row"] == list(range(1, len(rows) + 1))


def make_random_stars(seed, row_count=300):
    rng = np.random.default_rng(seed)
    table = Table({"source_id": rng.integers(2**54, 2**55, row_count) << 7, "ra": rng.uniform(0, 360, row_count)})
    table["dec"] = rng.uniform(-90, 90, row_count)
    table["parallax"] = MaskedColumn(rng.normal(size=row_count), mask=rng.random(row_count) < 0.3)
    table["visits"] = MaskedColumn(rng.integers(0, 99, row_count, np.int16), mask=rng.random(row_count) < 0.3)
    table["flag"] = rng.random(row_count) < 0.5
    table["label"] = ["x" * n + "<&>" for n in rng.integers(1, 9, row_count)]
    return table


def make_votable_writer(encoding):
    def write_file(table, path):
        table = table.copy()
        # An object column is written with variable length, as in the Gaia Archive's responses.
        table["label"] = table["label"].astype(object)
        table["label"].meta["_votable_string_dtype"] = "char"
        document = astropy_votable.from_table(table)
        document.get_first_table().get_field_by_id_or_name("visits").values.null = -1
        document.to_xml(str(path), tabledata_format=encoding)

    return write_file


WRITERS = {
    "fits": lambda table, path: table.write(path, format="fits"),
    "parquet": lambda table, path: table.write(path, format="parquet"),
    "ecsv": lambda table, path: table.write(path, format="ascii.ecsv"),
    **{encoding: make_votable_writer(encoding) for encoding in ("tabledata", "binary", "binary2")},
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(votable, "_BATCH_BYTES", 1000)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_name", WRITERS)
@pytest.mark.parametrize("seed", range(2))
def test_astropy_output_round_trips_in_small_chunks(reader, tmp_path, small_chunks, format_name, seed):
    table, path = make_random_stars(seed), tmp_path / "stars"
    WRITERS[format_name](table, path)
    if seed and format_name != "parquet":
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert reader(path).table.drop_columns("_row").to_pydict() == {
        name: table[name].tolist() for name in table.colnames
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_name", sorted(WRITERS.keys() - {"ecsv"}))
def test_file_truncated_at_any_offset_is_rejected(reader, tmp_path, format_name):
    WRITERS[format_name](make_random_stars(0), tmp_path / "stars")
    content = (tmp_path / "stars").read_bytes().rstrip(b"\0\n")
    for byte_count in np.random.default_rng(0).integers(10, len(content) - 2, 25):
        with pytest.raises(InputError):
            reader(content[:byte_count])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format_name", [*WRITERS, "xlsx"])
def test_corrupted_file_loads_or_raises_input_error(reader, tmp_path, format_name):
    path = tmp_path / "stars"
    if format_name == "xlsx":
        workbook = openpyxl.Workbook()
        workbook.active.append(["x", "y"])
        workbook.active.append([1.5, 2.5])
        workbook.save(path)
    else:
        WRITERS[format_name](make_random_stars(0, 20), path)
    rng, rejection_count = np.random.default_rng(0), 0
    for _ in range(60):
        corrupted = bytearray(path.read_bytes())
        for offset in rng.integers(0, len(corrupted), 3):
            corrupted[offset] = rng.integers(32, 127)
        try:
            reader(bytes(corrupted))
        except InputError:
            rejection_count += 1
    assert rejection_count


def test_workbook_loads_the_first_sheet_with_several_columns(reader, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the survey"])
    sheet = workbook.create_sheet("data")
    for row in [["Survey"], [], ["id", "x", "ok"], ["007", 1.5, True], ["008", None, False], ["009", 1e-7, True]]:
        sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    result = reader(tmp_path / "t.xlsx")
    assert (result["id"], result["x"], result["ok"]) == (["007", "008", "009"], [1.5, None, 1e-7], [True, False, True])
    assert "only 'data' was read" in result.file_table.warnings[0]
