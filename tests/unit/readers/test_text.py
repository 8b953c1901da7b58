"""Text tables in the dialects that people and programs write."""

import bz2
import gzip
import lzma

import pytest

from starhouse.readers import limits
from starhouse_udfs.errors import ConfigurationError, InputError

BASE_CSV = "id,label,x,n\n007,a b,1234.5,1200\n008,é,-0.25,3\n009,a b,2.0,4\n"
BASE_ROWS = BASE_CSV.split("\n", 1)[1]
EQUIVALENT_VARIANTS = {
    "windows": "\ufeff" + BASE_CSV.replace("\n", "\r\n"),
    "old mac": BASE_CSV.replace("\n", "\r"),
    "no last line feed": BASE_CSV.rstrip(),
    "blank rows": BASE_CSV.replace("\n008", "\n\n  \n,,,\n008") + ",,,\n\n",
    "tabs": BASE_CSV.replace(",", "\t"),
    "bars": BASE_CSV.replace(",", "|"),
    "padded": BASE_CSV.replace(",", " , "),
    "aligned": 'id   label  x       n\n 007 "a b"  1234.5  1200\n 008 é\t-0.25   3\n 009 "a b"  2.0     4 \n',
    "commented header": "# made by hand\n# " + BASE_CSV,
    "decimal commas": "id;label;x;n\n007;a b;1.234,5;1.200\n008;é;-0,25;3\n009;a b;2,0;4\n",
    "thousands": BASE_CSV.replace("1234.5,1200", '"1,234.5","1,200"'),
    "typographic": BASE_CSV.replace("-", "\u2212").replace("é", "e\u0301").replace("a b", "a\xa0b"),
    "title": "Sales report,,,\n,,,\n" + BASE_CSV,
    "bare title": "Sales report\n\n" + BASE_CSV,
    "export details": "Rows,3,,\nYear,2024,,\n" + BASE_CSV,
    "groups": "Who,,What,\n" + BASE_CSV,
    "units": "id,label,x,n\n,,[km],(count)\n" + BASE_ROWS,
    "excel hint": "sep=,\n" + BASE_CSV,
    "trailing separator": BASE_CSV.replace("\n", ",\n"),
    "trailing separator on rows only": "id,label,x,n\n" + BASE_ROWS.replace("\n", ",\n"),
    "concatenated": BASE_CSV.replace("\n009", "\nid,label,x,n\n009"),
    "gzip": gzip.compress(BASE_CSV.encode()),
    "bzip2": bz2.compress(BASE_CSV.encode(), 1),
    "xz": lzma.compress(BASE_CSV.encode()),
}


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_each_text_variant_loads_with_the_same_values(reader, variant):
    result = reader(EQUIVALENT_VARIANTS[variant])
    assert result.table.drop_columns("_row").to_pydict() == {
        "id": ["007", "008", "009"],
        "label": ["a b", "é", "a b"],
        "x": [1234.5, -0.25, 2.0],
        "n": [1200, 3, 4],
    }
    assert not result.file_table.malformed_rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5 2.5\n3.5 4.5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        (
            "5.1,3.5,setosa\n4.9,3.0,other\n",
            {"column_1": [5.1, 4.9], "column_2": [3.5, 3.0], "column_3": ["setosa", "other"]},
        ),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", {"column_1": [0, 1], "0": [1.5, 3.5], "1": [2.5, 4.5]}),
        ("town,2020,2021\nA,1.5,2\nB,2.5,3\n", {"town": ["A", "B"], "2020": [1.5, 2.5], "2021": [2, 3]}),
        ("town,2010,2020\nA,1.5,2\nB,2.5,3\n", {"town": ["A", "B"], "2010": [1.5, 2.5], "2020": [2, 3]}),
        ('"x" "y"\n"1" 1.5 2\n"2" 2.5 3\n', {"column_1": [1, 2], "x": [1.5, 2.5], "y": [2, 3]}),
        ("id,400.5,401.5\n1,0.1,0.2\n", {"id": [1], "400_5": [0.1], "401_5": [0.2]}),
        (",a,b\nr1,u,NA\nr2,v,2\n", {"column_1": ["r1", "r2"], "a": ["u", "v"], "b": [None, 2]}),
        ("Report,\nGRUPO,ID\nA,17-9-1\n", {"GRUPO": ["A"], "ID": ["17-9-1"]}),
        ("a,1,b\nx,,y\nz,20,w\n", {"a": ["x", "z"], "1": [None, 20], "b": ["y", "w"]}),
        ("source,RV\n34600123456,yes\n", {"source": [34600123456], "RV": ["yes"]}),
        ("rate\n1.5\n2.5\n", {"rate": [1.5, 2.5]}),
        ("peak rate\n1.5\n2.5\n", {"peak_rate": [1.5, 2.5]}),
        ("name\nTYC 1735 927\nTYC 4687 325\n", {"name": ["TYC 1735 927", "TYC 4687 325"]}),
        ("a,b\nx,NA\ny,z\n", {"a": ["x", "y"], "b": ["NA", "z"]}),
        ("a,b\nx,\ny,1\nz,2\n", {"a": ["x", "y", "z"], "b": [None, 1, 2]}),
        ("a,b,c\nx,,\ny,u,1\nz,v,2\n", {"a": ["x", "y", "z"], "b": [None, "u", "v"], "c": [None, 1, 2]}),
        ("colour,x\n#ff0000,1\n#00ff00,2\n", {"colour": ["#ff0000", "#00ff00"], "x": [1, 2]}),
        ("#,x\n1,1.5\n2,2.5\n", {"column_1": [1, 2], "x": [1.5, 2.5]}),
        ("colour,x\n#ff0000,1\nred,2\n", {"colour": ["#ff0000", "red"], "x": [1, 2]}),
        ('note,x\n"one\ntwo ""2""",1\n5" disc,2\n', {"note": ['one\ntwo "2"', '5" disc'], "x": [1, 2]}),
        ("id,x\n12345678901234567890123,1\n5,2\n", {"id": ["12345678901234567890123", "5"], "x": [1, 2]}),
        ("id,x\n12E3,1\n12A3,2\n13A3,3\n", {"id": ["12E3", "12A3", "13A3"], "x": [1, 2, 3]}),
        ("x,X,x,_row\n1,2,3,4\n", {"x": [1], "X_2": [2], "x_3": [3], "_row_in_file": [4]}),
        (
            "Source,dec,designation,b\nweb,1.5,chief,x\n",
            {"Source": ["web"], "dec": [1.5], "designation": ["chief"], "b": ["x"]},
        ),
    ],
)
def test_ambiguous_headers_and_values_load_with_the_expected_columns(reader, text, expected):
    assert reader(text).table.drop_columns("_row").to_pydict() == expected


def test_malformed_rows_are_recorded_with_line_number_reason_and_text(reader):
    valid_rows = "".join(f"a,{i}.5\n" for i in range(20))
    result = reader(f'# note\nlabel,x\n"two\nlines",0.5\n\nb\nc,1,2\nd,about 3\n"e,4.5\n{valid_rows}Total,200.5\n')
    assert [tuple(row) for row in result.file_table.malformed_rows] == [
        (6, "1 field where the header has 2", "b"),
        (7, "3 fields where the header has 2", "c,1,2"),
        (8, "x is 'about 3', which is not a number", "d,about 3"),
        (9, "1 field where the header has 2", '"e,4.5'),
        (30, "a row of totals or means", "Total,200.5"),
    ]
    assert result["_row"][:2] == [1, 6]
    assert result.file_table.row_count == 21


def test_integer_column_with_a_word_loads_as_strings_with_a_warning(reader):
    result = reader("code,x\n1,1\n2,2\n3b,3\n")
    assert result["code"] == ["1", "2", "3b"]
    assert "'3b' is not a number" in result.file_table.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("# only\n# comments\n", "only comments"),
        ("x,y,z\n1,2,3\n4,5", "middle of line 3.*truncated"),
        (gzip.compress(BASE_CSV.encode())[:-12], "truncated or corrupt"),
        (gzip.compress(BASE_CSV.encode())[:-8] + bytes(8), "truncated or corrupt"),
        (BASE_CSV.encode("latin-1"), "line 3 is not UTF-8"),
        (BASE_CSV.encode("utf-16"), "not UTF-8"),
        (BASE_CSV + "\0" * 4096, "truncated"),
        ("a;b\n1,234;5\n", "line 2 holds 1,234"),
        ("a,b\n1,5,2,5\n3,5,4,5\n6,5,7,5\n", "line 1 names 2 columns, but the rows have 4"),
        ("a;b;c\n1,5;12.345;0.5\n2,5;13.345;\n", "line 2 holds 12.345"),
        ("<!DOCTYPE html><html>", "web page"),
        (",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)) + "\n", "limit is 4,000"),
        ("ra,dec\n" + "north,1\n" * 30, "30 of the 30 rows"),
    ],
    # Bytes are not used as test ids, since they may contain a timestamp.
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_invalid_text_file_is_rejected_with_its_cause(reader, content, cause):
    with pytest.raises(InputError, match=cause):
        reader(content)


def test_gzip_over_the_compression_ratio_limit_is_rejected(reader, monkeypatch):
    monkeypatch.setattr(limits, "MIN_DECOMPRESSION_LIMIT_BYTES", 1 << 20)
    with pytest.raises(InputError, match="decompresses to more than"):
        reader(gzip.compress(b"x,y\n" + b"0,0\n" * 2**20))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('n,x\na,$81.35\nb,"-$1,200.00"\nc,($5)\nd,\ne,7\n', [81.35, -1200, -5, None, 7]),
        ("n;x\na;1.234,50 €\nb;-3,25\xa0€\n", [1234.5, -3.25]),
        ("n,x\na,36%\nb,-1.5 %\nc,0\n", [36, -1.5, 0]),
        ("x\n£5\n£6\n", [5, 6]),
        ("n,x\na,$5\nb,€5\n", ["$5", "€5"]),
        ("n,x\na,36%\nb,0.4\n", ["36%", "0.4"]),
        ("n,x\na,5% off\nb,$5 off\n", ["5% off", "$5 off"]),
    ],
)
def test_amounts_load_as_numbers_only_if_they_have_the_same_symbol(reader, text, expected):
    assert reader(text)["x"] == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_non_utf8_file_loads_only_with_its_encoding(reader, encoding):
    with pytest.raises(InputError, match="--encoding"):
        reader(BASE_CSV.encode(encoding))
    assert reader(gzip.compress(BASE_CSV.encode(encoding)), encoding=encoding).table == reader(BASE_CSV).table


def test_changed_encoding_reloads_the_file_and_invalid_encodings_are_rejected(dataset):
    (file := dataset.directory / "a.csv").write_bytes(b"label,x\n\xe9,1\n")
    for encoding, label in [("cp1252", "é"), ("cp1251", "й")]:
        dataset.load_files(file, encoding=encoding)
        assert dataset.read_columns("label") == [label]
    with pytest.raises(InputError, match="not ascii text"):
        dataset.load_files(file, encoding="ascii")
    with pytest.raises(ConfigurationError, match="not a text encoding"):
        dataset.load_files(file, encoding="rot13")
