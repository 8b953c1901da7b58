"""Each format, read back with astropy."""

import csv
import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pytest
from astropy.io import fits, votable
from astropy.table import Table

from starhouse.config.project import read_column_descriptions
from starhouse.readers import limits
from starhouse.writers.export import get_writer
from starhouse.writers.rows import Rows
from starhouse.writers.units import UNITS_BY_SUFFIX
from starhouse_udfs.errors import InputError
from tests.support.exported_files import read_exported_columns

PROVENANCE = {"query": "select 'é' & \"x\" " + "y" * 200, "runs": [{"run_id": "r1", "settings": {"k_max": 9}}]}
DESCRIPTIONS = {"pmra_mas_yr": "Proper motion times cos(dec), <as in> the archive. " + "Long. " * 20 + "End."}
UNITS = {"pmra_mas_yr": "mas/yr", "g_mag": "mag", "ra_deg": "deg", "l_deg": "deg", "mass_msun": "solMass"}
TABLE = pa.table(
    {
        "source_id": [2333369596349061889, 6636090334814214529, 1, 2],
        "pmra_mas_yr": [0.1 + 0.2, None, -1e-300, float("-inf")],
        "g_mag": pa.array([16.5, 1.25, None, 3], pa.float32()),
        "cluster_id": pa.array([1, None, -1, 0], pa.int32()),
        "is_member": [True, False, True, False],
        "is_known": [True, None, False, True],
        "name": ['α Per, "x" <&>', None, "Blanco 1", "{{ a }}"],  # noqa: RUF001
        "tycho2_id": pa.nulls(4, pa.string()),
    }
)


@pytest.fixture
def table_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 200)

    def write_table(table, suffix, descriptions=DESCRIPTIONS, **options):
        parts = [tmp_path / "part-0.parquet", tmp_path / "part-1.parquet"]
        pq.write_table(table[:3], parts[0])
        pq.write_table(table[3:], parts[1])
        with (target := tmp_path / f"out.{suffix}").open("wb") as file:
            get_writer(target)(Rows(parts, descriptions, UNITS, PROVENANCE, **options), file)
        return target

    return write_table


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "parquet", "fits", "vot"])
def test_astropy_reads_back_the_values_units_and_descriptions(table_writer, suffix):
    path = table_writer(TABLE, suffix)
    assert read_exported_columns(path) == TABLE.to_pydict()
    if suffix != "csv":
        table = Table.read(path)
        assert [table[name].unit for name in TABLE.column_names[:3]] == [None, u.mas / u.yr, u.mag]
        assert " ".join(table["pmra_mas_yr"].description.split()) == DESCRIPTIONS["pmra_mas_yr"]


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "parquet", "fits", "vot"])
def test_empty_table_round_trips(table_writer, suffix):
    assert read_exported_columns(table_writer(TABLE[:0], suffix)) == TABLE[:0].to_pydict()


def test_provenance_round_trips_in_fits_ecsv_parquet_and_votable(table_writer):
    assert json.loads(fits.getheader(table_writer(TABLE, "fits"), 1)["RUNINFO"]) == PROVENANCE
    assert Table.read(table_writer(TABLE, "ecsv")).meta == PROVENANCE
    assert Table.read(table_writer(TABLE, "parquet")).meta == PROVENANCE
    params = {param.name: param.value for param in votable.parse_single_table(table_writer(TABLE, "vot")).params}
    assert (params["query"], json.loads(params["runs"])) == (PROVENANCE["query"], PROVENANCE["runs"])


def test_fits_and_votable_pass_astropy_validation(table_writer):
    with fits.open(table_writer(TABLE, "fits")) as file:
        file.verify("exception")
    votable.parse(table_writer(TABLE, "vot"), verify="exception")


def test_formula_strings_are_escaped_in_csv_and_unchanged_in_ecsv(table_writer):
    table = pa.table({"=name": ["=1+1", "@SUM(A1)", "-2+3", "-2.5"], "x": np.arange(-2.0, 2)})
    assert read_exported_columns(table_writer(table, "ecsv")) == table.to_pydict()
    rows = list(csv.reader(table_writer(table, "csv").read_text().splitlines()))
    assert rows == [["'=name", "x"], ["'=1+1", "-2"], ["'@SUM(A1)", "-1"], ["'-2+3", "0"], ["-2.5", "1"]]


def test_non_ascii_column_name_is_rejected_for_fits(table_writer):
    with pytest.raises(InputError, match="rename it"):
        table_writer(pa.table({"año": [1, 2, 3, 4]}), "fits")


JOURNAL_TABLE = pa.table(
    {
        "name": ["NGC 2420", "[FSR] a_b & 5%", None, r"\input{x}"],
        "source_id": [2333369596349061889, -1, None, 2],
        "ra_deg": [114.60212345678912, 0.5, 359.25, None],
        "pmra_mas_yr": [-1.19, 20.5, float("nan"), 0],
        "mass_msun": [1.5e15, 2, 3, -4e-7],
        "is_bound": [True, False, None, True],
        "log_age": pa.nulls(4, pa.float64()),
    }
)


def test_mrt_round_trips_and_rejects_non_ascii_strings(table_writer):
    path = table_writer(JOURNAL_TABLE, "mrt")
    table = Table.read(path, format="ascii.mrt")
    expected = JOURNAL_TABLE.to_pydict() | {
        "ra_deg": [114.6021235, 0.5, 359.25, None],
        "pmra_mas_yr": [-1.19, 20.5, None, 0],
    }
    assert {name: table[name].tolist() for name in table.colnames} == expected
    assert [table[name].unit for name in table.colnames[1:5]] == [None, u.deg, u.mas / u.yr, u.solMass]
    assert table["pmra_mas_yr"].description == DESCRIPTIONS["pmra_mas_yr"]
    assert '"run_id": "r1"' in " ".join(path.read_text().split())
    with pytest.raises(InputError, match="only ASCII"):
        table_writer(TABLE, "mrt")


def test_latex_escapes_strings_and_formats_each_column_uniformly(table_writer):
    lines = table_writer(JOURNAL_TABLE, "tex").read_text().splitlines()
    assert json.loads(lines[1].removeprefix("% runs: ")) == PROVENANCE["runs"]
    assert lines[-10:-3] == [
        r"name & source\_id & ra\_deg & pmra\_mas\_yr & mass\_msun & is\_bound & log\_age \\",
        r" &  & (deg) & (mas\,yr$^{-1}$) & ($M_\odot$) &  &  \\",
        r"\hline",
        r"NGC 2420 & 2333369596349061889 & 114.602 & $-1.19$ & $1.50000\times 10^{15}$ & 1 &  \\",
        r"{[}FSR{]} a\_b \& 5\% & $-1$ & 0.500 & 20.50 & $2.00000\times 10^{0}$ & 0 &  \\",
        r" &  & 359.250 &  & $3.00000\times 10^{0}$ &  &  \\",
        r"\textbackslash{}input\{x\} & 2 &  & 0.00 & $-4.00000\times 10^{-7}$ & 1 &  \\",
    ]


@pytest.mark.parametrize(("epoch_year", "epoch"), [(2015.5, "J2015.5"), (None, None)])
def test_votable_records_the_frame_and_epoch_of_its_positions(table_writer, epoch_year, epoch):
    table = JOURNAL_TABLE.append_column("l_deg", JOURNAL_TABLE["ra_deg"])
    file = votable.parse(table_writer(table, "vot", epoch_year=epoch_year), verify="exception")
    frames = {field.name: file.get_coosys_by_id(field.ref) for field in file.get_first_table().fields if field.ref}
    assert {name: (frame.system, frame.epoch) for name, frame in frames.items()} == {
        "ra_deg": ("ICRS", epoch),
        "pmra_mas_yr": ("ICRS", epoch),
        "l_deg": ("galactic", epoch),
    }


TYPED_TABLE = pa.table(
    {
        "price": pa.array([Decimal("19.99"), None, Decimal(0), Decimal("-0.00000012")], pa.decimal128(38, 18)),
        "key": pa.array([Decimal(10**25 + 1), Decimal(10**25 + 2), None, Decimal(7)], pa.decimal128(38, 0)),
        "count": pa.array([Decimal(2**62 + 1), None, Decimal(-1), Decimal(0)], pa.decimal128(38, 0)),
        "balance": pa.array([Decimal("12345678901234567.89"), None, Decimal("0.10"), Decimal(1)], pa.decimal128(19, 2)),
        "day": [date(9999, 12, 31), date(1, 1, 1), None, date(2024, 2, 29)],
        "time": [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), None, datetime(2024, 1, 1, 0, 0, 10)],
        "utc_time": [datetime(9999, 12, 31, tzinfo=UTC), None, None, datetime(1, 1, 1, tzinfo=UTC)],
        "code": ["007", "12E3", None, "+49 30 1234"],
        "small": pa.array([-(2**31), None, 0, 1], pa.int32()),
    }
)


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "mrt"])
def test_decimals_dates_and_codes_keep_their_digits(table_writer, suffix):
    zone = "Z" if suffix == "ecsv" else ""
    assert read_exported_columns(table_writer(TYPED_TABLE, suffix)) == {
        "price": [19.99, None, 0, -1.2e-7],
        "key": [str(10**25 + 1), str(10**25 + 2), None, "7"],
        "count": [2**62 + 1, None, -1, 0],
        "balance": ["12345678901234567.89", None, "0.10", "1.00"],
        "day": ["9999-12-31", "0001-01-01", None, "2024-02-29"],
        "time": ["9999-12-31T23:59:59.999999", "0001-01-01T00:00:00", None, "2024-01-01T00:00:10"],
        "utc_time": [f"9999-12-31T00:00:00{zone}", None, None, f"0001-01-01T00:00:00{zone}"],
        "code": ["007", "12E3", None, "+49 30 1234"],
        "small": [-(2**31), None, 0, 1],
    }


def test_parquet_and_csv_keep_types_and_distinguish_null_from_the_empty_string(table_writer):
    table = TYPED_TABLE.append_column("note", pa.array(["", None, " a ", "b\r\nc"]))
    assert pq.read_table(table_writer(table, "parquet"), columns=table.column_names).equals(table)
    assert Table.read(table_writer(table, "parquet"))["price"][0] == Decimal("19.99")
    options = arrow_csv.ConvertOptions(
        column_types=table.schema, strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    assert arrow_csv.read_csv(table_writer(table, "csv"), convert_options=options).equals(table)


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot", "mrt"])
def test_every_suffix_unit_reads_back(table_writer, suffix, monkeypatch):
    for name, unit in UNITS_BY_SUFFIX.items():
        monkeypatch.setitem(UNITS, f"x_{name}", unit)
    path = table_writer(pa.table({f"x_{name}": [1.5] for name in UNITS_BY_SUFFIX}), suffix)
    table = Table.read(path, format="ascii.mrt" if suffix == "mrt" else None)
    assert [column.unit for column in table.itercols()] == list(map(u.Unit, UNITS_BY_SUFFIX.values()))


def test_fits_rejects_an_integer_that_equals_its_null_marker(table_writer):
    with pytest.raises(InputError, match="both nulls and -9223372036854775808"):
        table_writer(pa.table({"id": [1, None, 2, -(2**63)]}), "fits")


def test_votable_escapes_markup_and_control_characters(table_writer):
    table = pa.table({"n (all)": ["</TABLEDATA>", "a\rb", "a\x01b", "]]>"], "n [all]": [1, 2, 3, 4]})
    actual = Table.read(table_writer(table, "vot"), use_names_over_ids=True)
    assert actual["n (all)"].tolist() == ["</TABLEDATA>", "a\rb", "a\N{REPLACEMENT CHARACTER}b", "]]>"]
    assert actual["n [all]"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("row_count", [0, 4])
def test_mrt_header_fits_80_characters_and_keeps_every_mart_description(table_writer, row_count):
    descriptions = {name: text for model in read_column_descriptions().values() for name, text in model.items()}
    descriptions |= {
        "x" * 44: "1 if a member, and 0 if a star " * 9 + "is not.",
        "DEd": "Degrees.",
        "magnitude": "Size.",
    }
    table = pa.table(dict.fromkeys(descriptions, pa.array([1.25, None, -3, 4])))[:row_count]
    path = table_writer(table, "mrt", descriptions)
    lines = path.read_text().splitlines()
    assert max(map(len, lines[: len(lines) - row_count])) == 80
    actual = Table.read(path, format="ascii.mrt")
    assert {name: actual[name].tolist() for name in actual.colnames} == table.to_pydict()
    assert {name for name in actual.colnames if actual[name].unit} == set(UNITS)
    for name, description in descriptions.items():
        assert "".join(actual[name].description.split()) == "".join(description.split()) or not description.isascii()
    with pytest.raises(InputError, match="up to 44 characters"):
        table_writer(pa.table({"x" * 45: [1]}), "mrt")


def test_journal_formats_keep_three_digits_of_every_non_zero_value(table_writer):
    rng = np.random.default_rng(0)
    exponent_ranges = [(-2, 2), (-7, 0), (-12, 3), (-300, 300), (-9, -6), (9, 14)]
    columns = {
        f"x{i}": rng.normal(size=20) * 10 ** rng.uniform(*bounds, 20) for i, bounds in enumerate(exponent_ranges)
    }
    columns |= {"rounded": np.r_[1e-9, 250.5, np.zeros(18)], "single": np.float32(np.r_[0.1, 1e-9, np.ones(18)])}
    mrt = Table.read(table_writer(pa.table(columns), "mrt"), format="ascii.mrt")
    latex = Table.read(table_writer(pa.table(columns), "tex"), format="ascii.latex", converters={"*": str})
    for name, expected in columns.items():
        latex_numbers = [float(re.sub(r"[${}]", "", cell).replace(r"\times 10^", "e")) for cell in latex[name]]
        np.testing.assert_allclose([mrt[name], latex_numbers], [expected, expected], rtol=5e-3)
    assert mrt["single"][:2].tolist() == [0.1, 1e-9]
