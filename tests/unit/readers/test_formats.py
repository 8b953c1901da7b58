"""The formats of journals and archives, as astropy and pandas write them."""

import base64
import gzip
import io
import json
import struct
import tarfile
import zipfile

import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from deltalake import DeltaTable, write_deltalake

from starhouse.readers import limits, service_responses
from starhouse.readers.formats import text, votable
from starhouse_udfs.errors import InputError
from tests.support import table_formats

pytestmark = pytest.mark.filterwarnings("ignore")


def make_masked_stars(seed, row_count=120):
    rng = np.random.default_rng(seed)
    table = Table({"source_id": rng.integers(2**54, 2**55, row_count) << 7})
    labels = np.array(["a", "NGC 2516", "x<&>y", "Blanco_1"])
    columns = {
        "ra": (rng.uniform(0, 360, row_count).round(6), "deg"),
        "dec": (rng.uniform(-90, 90, row_count).round(6), "deg"),
        "label": (rng.choice(labels, row_count), None),
        "parallax": (rng.normal(size=row_count).round(6), "mas"),
        "visits": (rng.integers(-50, 50, row_count, np.int32), None),
        "mass": (rng.lognormal(size=row_count).round(6), None),
    }
    for name, (values, unit) in columns.items():
        # astropy writes wrong MRT column widths if a column's first value is masked.
        table[name] = MaskedColumn(values, unit=unit, mask=[False, *(rng.random(row_count - 1) < 0.3)])
    return table


def get_expected_columns(table):
    return {name: table[name].tolist() for name in table.colnames}


def get_loaded_columns(result):
    return result.table.drop_columns("_row").to_pydict()


@pytest.mark.parametrize("format_name", table_formats.WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_masked_table_loads_with_equal_values_and_nulls(reader, tmp_path, monkeypatch, format_name, seed):
    table = make_masked_stars(seed)
    path = table_formats.write_table(format_name, table, tmp_path)
    if seed:
        for module, name in [(limits, "CHUNK_BYTES"), (votable, "_BATCH_BYTES"), (text, "_FIRST_BLOCK_BYTES")]:
            monkeypatch.setattr(module, name, 3000)
        monkeypatch.setattr(text, "SAMPLE_LINES", 40)
    if seed == 2 and format_name not in ("Parquet", "HDF5", "zip", "xlsx"):
        (compressed_path := path.with_name(path.name + ".gz")).write_bytes(gzip.compress(path.read_bytes()))
        path = compressed_path
    result = reader(path)
    assert get_loaded_columns(result) == get_expected_columns(table)
    assert result["_row"] == list(range(1, len(table) + 1))


@pytest.mark.parametrize("format_name", ["IPAC", "MRT", "VizieR's .dat", "column FITS", "HDF5", "TAP's JSON", "zip"])
def test_declared_units_are_converted_in_each_format(reader, tmp_path, format_name):
    table = Table({"ra": [1.5, 2.5] * u.deg, "dec": [1.5, 2.5] * u.deg, "pmra": [0.5, 0.25] * u.arcsec / u.yr})
    assert reader(table_formats.write_table(format_name, table, tmp_path))["pmra"] == pytest.approx([500, 250])


@pytest.mark.parametrize("format_name", ["ECSV with masks", "FITS", "FITS with masks", "HDF5", "Parquet"])
def test_skycoord_and_masked_quantity_load_as_gaia_columns(reader, tmp_path, format_name):
    motions = {"pm_ra_cosdec": [5, 6] * u.mas / u.yr, "pm_dec": [7, 8] * u.mas / u.yr}
    table = QTable({"coord": SkyCoord([1, 2] * u.deg, [3, 4] * u.deg, **motions)})
    table["parallax"] = Masked([1.0, 2.0] * u.arcsec, mask=[False, True])
    expected = {"ra": [1, 2], "dec": [3, 4], "pmra": [5, 6], "pmdec": [7, 8], "parallax": [1000, None]}
    result = reader(table_formats.write_table(format_name, table, tmp_path))
    assert get_loaded_columns(result) == {name: pytest.approx(column) for name, column in expected.items()}


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "uint32", "uint64", "int64", "float32"])
def test_masked_fits_value_written_by_astropy_loads_as_null(reader, tmp_path, dtype):
    table = Table({"n": MaskedColumn(np.array([1, 2, 3], dtype), mask=[False, True, False])})
    assert reader(table_formats.write_table("FITS", table, tmp_path))["n"] == [1, None, 3]


@pytest.mark.parametrize("orient", ["records", "split", "columns", "index", "table"])
def test_pandas_json_loads_exactly_in_each_orient(reader, orient):
    frame = pd.DataFrame({"id": [2**60 + 1, 2], "x": [1.5, None], "label": ["007", None]})
    result = reader(frame.to_json(orient=orient, indent=1))
    assert (result["id"], result["x"], result["label"]) == ([2**60 + 1, 2], [1.5, None], ["007", None])


@pytest.mark.parametrize(
    "content",
    [
        pd.DataFrame({"name": ["a b", "c"], "x": [None, 2.5], "y": [1, 2]}).to_string(na_rep=""),
        "name      x    y\na b            1\nc         2.5  2\n",
        "Table 1\n\nname    x   y\n       km\n----- --- ---\na b         1\nc     2.5   2\n",
        "+------+-----+---+\n| name | x   | y |\n+------+-----+---+\n| a b  |     | 1 |\n| c    | 2.5 | 2 |\n",
        "\\k = 1\n" * 300
        + "|name|  x  |y|\n|c   |d    |i|\n|    |     | |\n|    |-9.9 | |\n a b  -9.90 1\n c     2.5  2\n",
    ],
    ids=["pandas", "left-aligned", "title and units", "bordered", "IPAC with keywords"],
)
def test_aligned_table_loads_with_blank_cells_as_null(reader, content):
    result = reader(content)
    assert (result["name"], result["x"], result["y"]) == (["a b", "c"], [None, 2.5], [1, 2])
    assert not result.file_table.malformed_rows


def test_json_column_widens_when_a_late_record_has_another_type(dataset):
    records = [{"n": 1, "x": None}] * 5000 + [{"n": 1.5, "x": "a"}]
    dataset.load_files(dataset.write_file("a.json", json.dumps(records)))
    assert dataset.read_columns("n", "x") == records


def test_misaligned_fixed_width_row_is_malformed_and_truncated_row_is_an_error(reader):
    result = reader("|  x|  y|\n 1.5 2.5\n 1.5-2.25\n 3.5 4.5\n")
    assert (result["y"], [row.line for row in result.file_table.malformed_rows]) == ([2.5, 4.5], [3])
    with pytest.raises(InputError, match="middle of line 3"):
        reader("|  x|  y|\n 1.5 2.5\n 1.5 2")


SEPARATOR_LINE = "-" * 80
README = f"""Byte-by-byte Description of file: refs.dat
{SEPARATOR_LINE}
   Bytes Format Units   Label     Explanations
{SEPARATOR_LINE}
   1-  2  I2    ---     Ref       Number
{SEPARATOR_LINE}

Byte-by-byte Description of file: table[12].dat
{SEPARATOR_LINE}
   Bytes Format Units   Label     Explanations
{SEPARATOR_LINE}
   1-  2  I2    h       RAh       Right ascension (J2000)
   4-  5  I2    min     RAm       Right ascension
   7- 10  F4.1  s       RAs       Right ascension
      12  A1    ---     DE-       Sign
  13- 14  I2    deg     DEd       Declination
  16- 17  I2    arcmin  DEm       Declination
  19- 20  I2    arcsec  DEs       Declination
  22- 26  F5.2  mag     Vmag      *[0/20]?=0 Magnitude
  28- 30  A3    ---     Code      A code
{SEPARATOR_LINE}
(End)
"""


def test_readme_added_after_a_load_causes_a_reload_with_its_description(dataset):
    table = dataset.write_file("cat/table2.dat", "03 47 24.5 -00 07 12  0.00 123\n03 47 24.5 +24 07 12 12.50 456\n")
    dataset.load_files(table)
    dataset.write_file("cat/ReadMe", README)
    dataset.load_files(table.parent / "*")
    expected = SkyCoord(["03h47m24.5s -00d07m12s", "03h47m24.5s +24d07m12s"])
    assert dataset.read_columns("ra") + dataset.read_columns("dec") == pytest.approx(
        [*expected.ra.deg, *expected.dec.deg]
    )
    assert dataset.read_columns("Vmag", "Code") == [{"Vmag": None, "Code": "123"}, {"Vmag": 12.5, "Code": "456"}]


def make_votable(tables, trailer=""):
    return f'<?xml version="1.0"?><VOTABLE version="1.4"><RESOURCE>{tables}{trailer}</RESOURCE></VOTABLE>'


def make_table_element(names, *rows, attributes=""):
    fields = "".join(f'<FIELD name="{name}" datatype="long"/>' for name in names)
    body = "".join("<TR>" + "".join(f"<TD>{cell}</TD>" for cell in row) + "</TR>" for row in rows)
    return f"<TABLE {attributes}>{fields}<DATA><TABLEDATA>{body}</TABLEDATA></DATA></TABLE>"


def test_binary2_string_with_null_flag_is_null(reader):
    rows = b"".join(flag + struct.pack(">i", 3) + b"abc" for flag in (b"\x00", b"\x80"))
    stream = f'<BINARY2><STREAM encoding="base64">{base64.b64encode(rows).decode()}</STREAM></BINARY2>'
    table = f'<TABLE><FIELD name="s" datatype="char" arraysize="*"/><DATA>{stream}</DATA></TABLE>'
    assert reader(make_votable(table))["s"] == ["abc", None]


def test_preceding_votable_table_larger_than_the_header_limit_is_skipped(reader, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_BYTES", 100_000)
    monkeypatch.setattr(votable, "_BATCH_BYTES", 1000)
    assert reader(make_votable(make_table_element("q", *[[1]] * 10_000) + make_table_element(["ra", "dec"], [3, 4])))[
        "ra"
    ] == [3]


def test_fits_array_columns_load_as_json_and_duplicate_names_get_a_suffix(reader):
    columns = [fits.Column("a", "PJ()", array=[[1], [2, 3]]), fits.Column("b", "2I", null=9, array=[[1, 9], [3, 4]])]
    fits.BinTableHDU.from_columns(columns).writeto(buffer := io.BytesIO())
    result = reader(buffer.getvalue().replace(b"TTYPE2  = 'b", b"TTYPE2  = 'a"))
    assert get_loaded_columns(result) == {"a": ["[1]", "[2, 3]"], "a_2": ["[1, null]", "[3, 4]"]}


def test_file_with_several_tables_loads_the_one_with_most_gaia_columns(reader):
    empty, clusters = make_table_element(["Source", "ra", "dec"]), make_table_element(["ra", "dec"], [1, 2])
    members = make_table_element(["Source", "ra", "dec"], [7, 3, 4], attributes=f'name="members" nrows="{10**12}"')
    result = reader(make_votable(empty + clusters + members + make_table_element(["q"], [1])))
    assert (result["ra"], result.file_table.warnings) == (
        [3],
        ["the file holds 4 tables, and only number 3 (members) was read"],
    )

    tables = [fits.table_to_hdu(table) for table in (Table({"q": [1]}), Table({"ra": [3], "dec": [4]}))]
    fits.HDUList([fits.PrimaryHDU(np.ones(9)), *tables]).writeto(buffer := io.BytesIO())
    assert reader(buffer.getvalue())["ra"] == reader(gzip.compress(buffer.getvalue()))["ra"] == [3]


@pytest.mark.parametrize(
    "response",
    [
        make_votable(make_table_element("xy", [1, 2]), '<INFO name="Warning" value="truncated result (maxtup=1)"/>'),
        make_votable(
            make_table_element("xy", [1, 2]),
            '<INFO name="QUERY_STATUS" value="OVERFLOW"/><INFO name="QUERY_STATUS" value="ERROR">interrupted</INFO>',
        ),
        "x\ty\n-\t---\n1\t2\n\n#INFO\tWarning=truncated result (maxtup=1)\n",
        "#INFO\tQUERY_STATUS=OVERFLOW\nx;y\n1;2\n",
    ],
)
def test_response_with_overflow_status_gets_the_truncation_warning(reader, response):
    result = reader(response)
    assert (result["y"], result.file_table.warnings) == ([2], [service_responses.TRUNCATION_WARNING])


def make_zip(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def test_zip_skips_duplicate_members_and_rejects_incompatible_members(reader):
    members = {"a.csv": "x,y\n1,2\n", "b.csv": "X;z\n1,5;u\n", "c.csv": "x,y\n1,2\n", "__MACOSX/._a.csv": "\0"}
    assert get_loaded_columns(reader(make_zip(**members, README="notes"))) == {
        "x": [1, 1.5],
        "y": [2, None],
        "z": [None, "u"],
    }
    with pytest.raises(InputError, match=r"b\.csv: the columns do not match"):
        reader(make_zip(**{"a.csv": "x,y\n1,2\n", "b.csv": "u,v\n1,2\n"}))
    with pytest.raises(InputError, match="mixes stars of DR2 and DR4"):
        reader(make_zip(**{f"{epoch}.csv": f"ra,dec,ref_epoch\n1,2,{epoch}\n" for epoch in (2015.5, 2017.5)}))


def test_delta_table_is_reloaded_when_its_version_changes(dataset):
    source = dataset.directory / "lake" / "accounts"
    write_deltalake(source, pa.table({"x": [1, 2, 3], "part": ["a", "a", "b"]}), partition_by="part")
    assert dataset.load_files(source).has_changed and not dataset.load_files(source.parent).has_changed
    DeltaTable(source).delete("x = 2")
    dataset.load_files(source)
    assert sorted(tuple(row.values()) for row in dataset.read_columns("x", "part")) == [(1, "a"), (3, "b")]


def make_tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as file:
        file.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


def make_hdf5_image():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["image"] = np.ones((3, 3))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (make_tar(), "nor in a supported format.*unpack it"),
        (make_hdf5_image(), "no table of records"),
        (make_zip(mimetype="application/vnd.oasis.opendocument.spreadsheet"), "OpenDocument"),
        (make_zip(**{"a.png": "x"}), "holds no table; skipped a.png"),
        (make_zip(**{"a.csv": "x,y\n1,2\n"})[:-30], "truncated or corrupt"),
        ('{"error": "no such table", "code": 4}', "JSON but not a table"),
        ('[{"x": 1}, {"x"', "truncated or corrupt"),
        ("\\begin{table}\n1 & 2 \\\\\n", "LaTeX"),
        (b"%PDF-1.7\n\xe2\xe3", "nor in a supported format"),
        (b"\x07\x00\x01\x02\n", "nor in a supported format"),
        ('```json\n[{"x": 1, "y": 2}]\n```\n', "JSON below a comment"),
        (README, "the file is a ReadMe"),
    ],
    # Bytes are not used as test ids, since they may contain a timestamp.
    ids=lambda value: value[:16] if isinstance(value, str) else "bytes",
)
def test_unsupported_content_is_rejected_with_its_cause(reader, content, cause):
    with pytest.raises(InputError, match=cause):
        reader(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,2\n3," + "a" * 5000 + "\n4,5\n", "line or row is longer than the limit"),
        (make_votable(make_table_element("x", [" " * 5000 + "1"])), "line or row is longer than the limit"),
        ("# note\n" * 1000 + "x,y\n1,2\n", "header is longer than the limit"),
        ("[" + '{"x": 1},' * 1000 + "{}]", "limit of .* for JSON"),
        (gzip.compress(b'{"x": 1}\n' * 1000), "limit of .* for JSON"),
        (make_zip(**{"a.csv": "x,y\n" + "0,0\n" * 10**6}), "decompresses to more than"),
    ],
    ids=["line", "row", "header", "JSON", "compressed JSON", "zip"],
)
def test_content_over_a_size_limit_is_rejected_with_that_limit(reader, monkeypatch, content, cause):
    for limit in ("MAX_LINE_BYTES", "MAX_HEADER_BYTES", "MAX_JSON_BYTES", "MIN_DECOMPRESSION_LIMIT_BYTES"):
        monkeypatch.setattr(limits, limit, 4000)
    monkeypatch.setattr(votable, "_BATCH_BYTES", 500)
    with pytest.raises(InputError, match=cause):
        reader(content)
