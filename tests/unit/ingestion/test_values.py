"""Loads that must alter no value: codes, decimals, dates, null tokens, partitions, headers and summary rows."""

import datetime as dt
import zipfile
from collections import Counter
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from starhouse import ingestion
from starhouse.readers import limits
from starhouse.readers.formats import text
from starhouse.storage.warehouse import Warehouse
from starhouse_udfs.errors import ConfigurationError, InputError
from tests.support import format_1, format_2


@pytest.fixture
def load_fault(shared, dataset):
    return lambda name, **options: dataset.load_files(shared / "faults" / name, **options)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(text, "_FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 2000)


def format_column(cells):
    return "key,x\n" + "".join(f'k{index}k,"{cell}"\n' for index, cell in enumerate(cells))


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("sku.csv", "sku", ["12E3", "1200", "15D2", "777"]),
        ("phone.csv", "phone", ["+4915112345678", "+33123456789", "+14155550123"]),
        ("diagnosis_codes.csv", "diag", ["250.00", "250.0", "038.9", "38.9", "V45.81", "401.9"]),
    ],
)
def test_code_files_load_as_written(load_fault, dataset, name, column, expected):
    load_fault(f"values/{name}")
    assert dataset.read_columns(column) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["3.1", "3.10", "3.9"],
        ["3.9", "3.10", "3.11"],
        ["1", "1.0", "2.5"],
        ["192.168.100.200", "192.168.100.201"],
        ["10 Marketing 21", "11 Marketing 22"],
        ["007.10", "12.5"],
        ["1E5", "2E7"],
        ["+1", "+44", "+49"],
        ["+49 151 123 456", "+33 123 456 789"],
        ["250.01", "401.9", "428.0", "272.4", "311.5", "414.01", "V45.81"],
        ["3.1", "3.9", "3.11", "3.12", "3.13", "3.14", "3.14.1"],
        ["12345678901234567.89", "1.5"],
        ["(1)", "(2)"],
        ["10²", "10³", "5"],
        ["1.2.10", "1.3.11"],
        ["31/02/2021", "01/03/2021"],
        ["13/01/2021", "01/13/2021"],
        ["NA", "NA"],
    ],
    ids=lambda cells: cells[-1],
)
def test_cells_that_a_number_or_date_would_alter_stay_strings(reader, cells):
    assert reader(format_column(cells))["x"] == cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.50", "2.25", "3", "0", "0.00", "-0.00"], [1.5, 2.25, 3, 0, 0, 0]),
        (["+5", "-3"], [5, -3]),
        (["1e5", "0.5", "2.5D3"], [1e5, 0.5, 2500]),
        (["1,366", "(1,366)", "(12)", "7"], [1366, -1366, -12, 7]),
        (["12,34,567", "5"], [1234567, 5]),
        (["31/10/2021", "1/2/2021", "NA"], [dt.date(2021, 10, 31), dt.date(2021, 2, 1), None]),
        (["10/31/21", "1/2/21"], [dt.date(2021, 10, 31), dt.date(2021, 1, 2)]),
        (["31.10.2021", "2021/10/31", "2021-10-31"], [dt.date(2021, 10, 31)] * 3),
        (["15-Mar-2023", "March 15th, 2023", "15MAR2023", "Wed, 15 Mar 23"], [dt.date(2023, 3, 15)] * 4),
        (["9999-12-31 23:59:59.5", "0001-01-01"], [dt.datetime(9999, 12, 31, 23, 59, 59, 500000), dt.datetime.min]),
        (["10/31/2021 1:05 PM", "1/2/2021 12:00 AM"], [dt.datetime(2021, 10, 31, 13, 5), dt.datetime(2021, 1, 2)]),
        (["2021-10-31T12:00:00+02:00", "2021-10-31 10:00 UTC"], [dt.datetime(2021, 10, 31, 10, tzinfo=dt.UTC)] * 2),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_numbers_and_dates_in_the_usual_spellings_are_parsed(reader, cells, expected):
    assert reader(format_column(cells))["x"] == expected


def test_accounting_negatives_and_day_first_dates_load(load_fault, dataset):
    load_fault("values/accounting_negative.csv")
    assert sum(dataset.read_columns("bytes_out")) == 1702715
    load_fault("values/date_format.csv", exact=True)
    assert dataset.read_columns("created_at")[:2] == [dt.date(2021, 1, 21), dt.date(2022, 6, 12)]


def test_ambiguous_thousands_separator_is_rejected_until_the_decimal_mark_is_given(load_fault, dataset):
    with pytest.raises(InputError, match=r"line 2 holds 2\.239.*--decimal-mark"):
        load_fault("values/thousands_separator.csv")
    assert load_fault("values/thousands_separator.csv", decimal_mark=",").files[0].options == {"decimal_mark": ","}
    assert sum(dataset.read_columns("bytes_out")) == 448658


def test_ambiguous_dates_are_rejected_until_an_option_or_another_file_gives_the_order(dataset):
    path = dataset.write_file("a.csv", format_column(["03/04/2021"]))
    with pytest.raises(InputError, match=r"column x has a day over 12.*--date-format"):
        dataset.load_files(path)
    dataset.load_files(path, dataset.write_file("b.csv", format_column(["12/31/2021"])))
    assert dataset.read_columns("x") == [dt.date(2021, 3, 4), dt.date(2021, 12, 31)]
    dataset.load_files(path, exact=True, date_format="%d/%m/%Y")
    assert dataset.read_columns("x") == [dt.date(2021, 4, 3)]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a:b\n1:x,y\n", {"delimiter": ":"}, {"a": [1], "b": ["x,y"]}),
        ("a\tb;c\n1\tx;y\n", {"delimiter": ";"}, {"a_b": ["1\tx"], "c": ["y"]}),
        ("u,v\n5,7\n1,2\n", {"header_row": 2}, {"5": [1], "7": [2]}),
        ("u,v\nw,x\n", {"header_row": 0}, {"column_1": ["u", "w"], "column_2": ["v", "x"]}),
        ("d,n\n20210403,201511\n", {"date_format": "%Y%m%d"}, {"d": [dt.date(2021, 4, 3)], "n": [201511]}),
        (
            "Zip Code,n,price\n12345,007,19.90\n",
            {"column_types": {"zip code": "string", "n": "bigint", "price": "DECIMAL(6, 2)"}},
            {"Zip_Code": ["12345"], "n": [7], "price": [Decimal("19.90")]},
        ),
        ("k,d\na,12/31/2021\nb,soon\n", {"column_types": {"d": "date"}}, {"k": ["a"], "d": [dt.date(2021, 12, 31)]}),
    ],
)
def test_option_overrides_the_detected_property(reader, content, options, expected):
    assert reader(content, options=options).table.drop_columns("_row").to_pydict() == expected


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "ab"},
        {"header_row": -1},
        {"decimal_mark": ";"},
        {"date_format": "dd/mm/yyyy"},
        {"column_types": {"x": "money"}},
        {"column_types": {"absent": "string"}},
    ],
)
def test_invalid_option_is_rejected(dataset, options):
    with pytest.raises(ConfigurationError):
        dataset.load_files(dataset.write_file("a.csv", "x,y\n1,2\n"), **options)


def test_parquet_keeps_decimals_and_timestamps_of_any_year(load_fault, dataset, shared):
    for name in ("decimal_rounding", "decimal_key", "int96_timestamp"):
        load_fault(f"values/{name}.parquet", exact=True)
        expected = pq.read_table(shared / f"faults/values/{name}.parquet", coerce_int96_timestamp_unit="us")
        assert dataset.read_columns(*expected.column_names) == expected.to_pylist()
    assert any(getattr(value, "year", 0) == 9999 for row in expected.to_pylist() for value in row.values())


def test_typed_columns_widen_without_loss_across_files(dataset):
    time = dt.datetime(2021, 1, 2, 3)
    columns = {
        "a": ([Decimal("19.99")], [Decimal("1234.5")], [Decimal("19.99"), Decimal("1234.5")]),
        "b": ([Decimal("19.99")], [0.5], [19.99, 0.5]),
        "c": ([Decimal("19.99")], [2**60], [Decimal("19.99"), 2**60]),
        "d": ([time.date()], [time], [time.replace(hour=0), time]),
        "e": ([" a "], [""], [" a ", ""]),
    }
    for index in range(2):
        table = pa.table({name: values[index] for name, values in columns.items()})
        pq.write_table(table, path := dataset.directory / f"{index}.parquet")
        dataset.load_files(path)
    assert {name: dataset.read_columns(name) for name in columns} == {name: x[2] for name, x in columns.items()}


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "PLAIN", None])
def test_parquet_strings_load_in_any_encoding_and_in_slices(reader, tmp_path, small_chunks, encoding):
    strings = [f" {index % 7}" * 50 for index in range(100)]
    pq.write_table(pa.table({"x": strings}), tmp_path / "a", use_dictionary=not encoding, column_encoding=encoding)
    assert reader(tmp_path / "a")["x"] == strings


def test_parquet_that_expands_beyond_the_limit_is_rejected_before_decoding(load_fault):
    with pytest.raises(InputError, match="decompresses to more than"):
        load_fault("safety/dict_expand.parquet")


def test_null_token_is_a_label_if_the_column_holds_strings_in_another_member(load_fault, dataset):
    load_fault("values/null_token.zip")
    assert Counter(dataset.read_columns("region")) == {"NA": 100, "EU": 100, "AS": 100}


@pytest.mark.parametrize("is_one_load", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["1.50", "null"], ["A1"], ["1.50", "null", "A1"]),
        (["NA"], ["1.5"], [None, 1.5]),
        (["3.1"], ["3.10"], ["3.1", "3.10"]),
        (["1"], ["1.0"], [1, 1]),
        (["TRUE"], ["maybe"], ["TRUE", "maybe"]),
    ],
)
def test_types_and_null_tokens_are_decided_for_the_dataset(dataset, is_one_load, first, second, expected):
    paths = [dataset.write_file(f"{index}.csv", format_column(cells)) for index, cells in enumerate([first, second])]
    for selected_paths in [paths] if is_one_load else [paths[:1], paths[1:]]:
        dataset.load_files(*selected_paths)
    assert dataset.read_columns("x") == expected


def test_late_chunk_that_shows_a_string_column_restores_the_earlier_spellings(dataset, small_chunks):
    cells = ["3.10", "NA", "3.9"] * 400 + ["3.1"]
    dataset.load_files(dataset.write_file("a.csv", format_column(cells)))
    assert dataset.read_columns("x") == cells


def test_deleted_file_is_converted_from_its_stored_values_with_a_warning(dataset):
    dataset.load_files(path := dataset.write_file("a.csv", "k,x,y\na,1.50,NA\n"))
    path.unlink()
    summary = dataset.load_files(dataset.write_file("b.csv", "k,x,y\nb,A1,2.5\n"))
    assert dataset.read_columns("x", "y") == [{"x": "1.5", "y": None}, {"x": "A1", "y": 2.5}]
    assert "without their original spelling" in summary.manifest.files[0].notices[0]


def test_partition_directories_become_columns_of_parquet_and_csv_parts(load_fault, dataset):
    load_fault("values/partition_key.zip")
    rows = dataset.read_columns("year", "event-type")
    assert Counter(tuple(row.values()) for row in rows) == {(2024, name): 100 for name in ("read", "write", "delete")}

    with zipfile.ZipFile(archive_path := dataset.directory / "parts.zip", "w") as archive:
        for month in ("09", "10"):
            archive.write(dataset.write_file(name := f"in/month={month}/city=S%C3%A3o/a.csv", "x,y\n1,2\n"), name)
    for path in (archive_path, dataset.directory / "in"):
        dataset.load_files(path, exact=True)
        assert dataset.read_columns("month", "city") == [{"month": month, "city": "São"} for month in ("09", "10")]


def test_workbook_text_cells_stay_strings(load_fault, dataset):
    manifest = load_fault("values/numeric_string.xlsx").manifest
    assert {"3.1", "3.10", "3.9"} in [set(dataset.read_columns(name)) for name in manifest.columns]
    dataset.load_files(write_workbook(dataset.directory / "a.xlsx", data=[["x", "y"], ["12", 12]]), exact=True)
    assert dataset.read_columns("x", "y") == [{"x": "12", "y": 12}]


def test_decimal_mark_applies_to_a_workbooks_text_cells_and_not_to_its_numbers(reader, tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", data=[["x", "y"], ["1,5", 1.234]])
    result = reader(path, options={"decimal_mark": ",", "column_types": {"x": "double"}})
    assert (result["x"], result["y"]) == ([1.5], [1.234])


def test_workbook_with_two_header_rows_unsaved_formulas_or_stray_formats(load_fault):
    manifest = load_fault("values/multirow_header.xlsx").manifest
    assert list(manifest.columns) == ["hostname", "read_count", "read_bytes", "write_count", "write_bytes"]
    assert manifest.rows == 300
    assert load_fault("safety/stray_format.xlsx", exact=True).manifest.rows == 20
    with pytest.raises(InputError, match=r"cell \w+ is a formula with no saved value"):
        load_fault("values/formulas.xlsx")


def test_sheet_is_selected_by_name_or_number(reader, tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", first=[["x", "y"], [1, 2]], second=[["x", "y"], [3, 4]])
    assert [reader(path, options={"sheet": sheet})["x"] for sheet in (None, "second", 2)] == [[1], [3], [3]]
    with pytest.raises(InputError, match=r"no sheet 'third' \(only first, second\)"):
        reader(path, options={"sheet": "third"})


def test_headerless_file_keeps_its_first_row(load_fault):
    summary = load_fault("values/headerless.csv")
    assert summary.manifest.rows == 300
    assert "--header-row 1" in summary.warnings[0]


@pytest.mark.parametrize(
    ("content", "names", "row_count"),
    [
        ("#,name,city\n1,Ann,Paris\n2,Bob,Rome\n", ["column_1", "name", "city"], 2),
        ("#,name,city\nA,Ann,Paris\nB,Bob,Rome\n", ["column_1", "name", "city"], 2),
        ("1,Ann,Paris\n2,Bob,Rome\n", ["column_1", "column_2", "column_3"], 2),
        ("Ann,2021-01-31\nBob,2021-02-28\n", ["column_1", "column_2"], 2),
        ("Ann,Rome\nBob,Rome\nEva,Rome\n", ["column_1", "column_2"], 3),
        ("FEA1,FEA2\n1,2\n", ["FEA1", "FEA2"], 1),
        ("PAR1,PAR2\n1,2\n", ["PAR1", "PAR2"], 1),
        ("BZh,ARROW1\n1,2\n", ["BZh", "ARROW1"], 1),
        ('"first\nname",n\na,1\n', ["first_name", "n"], 1),
        ("id,in,,out,\n,n,size,n,size\na,1,2,3,4\n", ["id", "in_n", "in_size", "out_n", "out_size"], 1),
        (",in,in,out,out\nid,n,size,n,size\na,1,2,3,4\n", ["id", "in_n", "in_size", "out_n", "out_size"], 1),
        (",in,,out,\nid,n,size,n,size\na,1,2,3,4\n", ["id", "in_n", "in_size", "out_n", "out_size"], 1),
    ],
)
def test_header_is_told_from_the_first_row(reader, content, names, row_count):
    result = reader(content)
    assert (list(result.file_table.column_types), result.file_table.row_count) == (names, row_count)


def test_totals_and_their_footer_are_rejected(load_fault, dataset):
    summary = load_fault("values/summary_row.csv")
    assert (summary.manifest.rows, summary.malformed_row_count) == (300, 2)
    assert sum(dataset.read_columns("requests")) == 129847


def make_report_rows(seed, row_count=60):
    random = np.random.default_rng(seed)
    return [(str(index + 1), random.integers(1, 900), round(random.lognormal(3), 2)) for index in range(row_count)]


def summarize_rows(label, rows, function=np.sum):
    return (label, *(f"{function(column):.2f}".removesuffix(".00") for column in [*zip(*rows, strict=True)][1:]))


def insert_subtotals(rows, label, is_above):
    groups = [rows[start : start + 20] for start in range(0, len(rows), 20)]
    summarized = [[summarize_rows(label, x), *x] if is_above else [*x, summarize_rows(label, x)] for x in groups]
    return [*(row for group in summarized for row in group), summarize_rows("Grand total", rows)]


REPORTS = {
    "last": lambda rows: [*rows, summarize_rows("Total", rows)],
    "first": lambda rows: [summarize_rows("Total", rows), *rows],
    "middle": lambda rows: [*rows[:25], summarize_rows("Total", rows), *rows[25:]],
    "unlabelled": lambda rows: [*rows, summarize_rows("", rows)],
    "other language": lambda rows: [*rows, summarize_rows("合計", rows)],
    "mean, then total": lambda rows: [*rows, summarize_rows("Average", rows, np.mean), summarize_rows("Sum", rows)],
    "total, then mean": lambda rows: [*rows, summarize_rows("Sum", rows), summarize_rows("Mittel", rows, np.mean)],
    "subtotals below": lambda rows: insert_subtotals(rows, "North", is_above=False),
    "subtotals above": lambda rows: insert_subtotals(rows, "Subtotal", is_above=True),
}


def format_report(rows):
    return "id,count,amount\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("layout", REPORTS)
@pytest.mark.parametrize("seed", range(2))
def test_summary_rows_are_rejected_wherever_they_stand(reader, layout, seed):
    rows = make_report_rows(seed)
    result = reader(format_report(report := REPORTS[layout](rows)))
    assert result["id"] == list(range(1, len(rows) + 1))
    assert len(result.file_table.malformed_rows) == len(report) - len(rows)


def test_total_of_several_chunks_is_rejected(reader, small_chunks):
    rows = make_report_rows(0, 1500)
    assert reader(format_report(REPORTS["last"](rows)))["id"] == list(range(1, 1501))
    assert reader(format_report(rows) + "\n" * 9000)["id"] == list(range(1, 1501))


@pytest.mark.parametrize(
    "rows",
    [
        [*make_report_rows(0), ("Total", 412, 33.5)],
        [(f"r{index}", index, 2.5 * index) for index in range(101)],
        [(["Good", "Average", "Poor"][index % 3], index % 5, index % 3) for index in range(90)],
        [("a", 1000, 10), ("b", 2000, 20), ("c", 3000, 30), ("d", 6000, 60)],
    ],
    ids=["company named Total", "linear", "rating", "round numbers"],
)
def test_rows_without_evidence_of_a_summary_are_kept(reader, rows):
    assert reader(format_report(rows)).file_table.row_count == len(rows)


@pytest.mark.parametrize("format_version", [1, 2])
def test_dataset_of_an_earlier_release_accepts_columns_of_the_new_types(dataset, format_version):
    if format_version == 1:
        warehouse, name = format_1.extract_warehouse(dataset.directory / "old"), "points"
    else:
        warehouse, name = (
            Warehouse.from_location(format_2.extract_archive(dataset.directory / "old") / "warehouse"),
            format_2.STUDY,
        )
    path = warehouse.get_table_path("raw", name)
    old_rows = DeltaTable(path).to_pyarrow_table()
    new_row = old_rows.slice(0, 1).drop_columns(["_file", "_row", "_release"]).to_pylist()[0]
    new_row |= {"seen_at": dt.datetime(9999, 1, 1), "unit_price": Decimal("19.99")}
    pq.write_table(pa.Table.from_pylist([new_row]), dataset.directory / "new.parquet")

    ingestion.ingest_files(None, warehouse, [dataset.directory / "new.parquet"], name, on_overlap="add")

    rows = DeltaTable(path).to_pyarrow_table().sort_by([("seen_at", "ascending"), ("_row", "ascending")])
    assert rows.select(list(new_row)).to_pylist()[0] == new_row
    assert rows.slice(1).select(old_rows.column_names) == old_rows.sort_by("_row")
