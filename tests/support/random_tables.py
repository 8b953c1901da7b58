"""Seeded random tables of strings, codes, decimals, dates and nulls, and writers for the formats that hold them."""

import csv
import datetime as dt
import json
import random
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import MaskedColumn, Table
from deltalake import write_deltalake

ROW_COUNT = 40
_LABELS = ["NA", "None", "null", "Total", "a,b", 'say "x"', "x;y", "#1", "12", "1e5", "New York"]
_EPOCH = dt.datetime(1, 1, 1)
_MAX_DAYS = (dt.datetime.max - _EPOCH).days


def make_table(seed: int | str) -> pa.Table:
    """Return a random table. Its first row has no nulls, and holds the values that a text format needs as evidence."""
    rng = random.Random(seed)
    generators = {
        "label": ("first", lambda: rng.choice(_LABELS)),
        "postcode": ("00501", lambda: f"{rng.randrange(10**5):05}"),
        "sku": ("12E3", lambda: f"{rng.randrange(1, 99)}{rng.choice('ED0')}{rng.randrange(9)}"),
        "phone": ("+4915112345678", lambda: f"+{rng.randrange(10**10, 10**13)}"),
        "version": ("3.10", lambda: f"3.{rng.choice([1, 1, 1, 9, 10, 12])}"),
        "quantity": (1, lambda: rng.randrange(-(10**9), 10**9)),
        "price": (Decimal("19.99"), lambda: Decimal(rng.randrange(-(10**8), 10**8)).scaleb(-2)),
        "day": (dt.date(9999, 12, 31), lambda: (_EPOCH + dt.timedelta(rng.randrange(700_000, _MAX_DAYS))).date()),
        "time": (
            dt.datetime(2021, 10, 31, 1, 2, 3),
            lambda: dt.datetime(2000, 1, 1) + dt.timedelta(seconds=rng.randrange(10**9)),
        ),
    }
    columns = {"key": [f"k{index:02}" for index in range(ROW_COUNT)]}
    for name, (first_value, generate) in generators.items():
        columns[name] = [first_value, *(generate() if rng.random() > 0.15 else None for _ in range(ROW_COUNT - 1))]
    return pa.table(columns)


def format_value(value: object) -> str | None:
    """Return a spelling by which a number or date is compared with one of another type. Other strings are unchanged."""
    if isinstance(value, float | Decimal):
        return f"{Decimal(str(value)).normalize():f}"
    if isinstance(value, dt.date):
        return value.isoformat()
    return None if value in (None, "") else str(value)


def format_rows(rows: list[dict]) -> list[dict]:
    return [{name: format_value(value) for name, value in row.items()} for row in rows]


def write_csv(table, path, delimiter=",", format_cell=format_value):
    with path.open("w", newline="") as file:
        rows = (map(format_cell, row.values()) for row in table.to_pylist())
        csv.writer(file, delimiter=delimiter).writerows([table.column_names, *rows])


def _format_german_cell(value):
    if isinstance(value, dt.date):
        return value.strftime("%d.%m.%Y %H:%M:%S" if isinstance(value, dt.datetime) else "%d.%m.%Y")
    return f"{value:,}".translate(str.maketrans(",.", ".,")) if isinstance(value, Decimal) else value


def _encode_json(value):
    return float(value) if isinstance(value, Decimal) else value.isoformat()


def _write_workbook(table, path):
    workbook = openpyxl.Workbook()
    for row in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
        workbook.active.append(row)
    workbook.save(path)


def _write_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        for start in range(0, len(table), 10):
            write_csv(table.slice(start, 10), member := path.with_name(f"{start}.csv"))
            archive.write(member, member.name)


def _make_astropy_writer(format_name, **options):
    """Return a writer for a format without decimals or dates, which are written as doubles and ISO strings."""

    def write_file(table, path):
        columns = {}
        for name, values in table.to_pydict().items():
            convert, fill_value = {"quantity": (int, 0), "price": (float, 0.0)}.get(name, (format_value, ""))
            cells = [fill_value if value is None else convert(value) for value in values]
            columns[name] = MaskedColumn(cells, mask=[value is None for value in values])
        Table(columns).write(path, format=format_name, **options)

    return write_file


WRITERS = {
    "csv": write_csv,
    "tsv": lambda table, path: write_csv(table, path, "\t"),
    "German csv": lambda table, path: write_csv(table, path, ";", _format_german_cell),
    "zip of csv": _write_zip,
    "json": lambda table, path: path.write_text(json.dumps(table.to_pylist(), default=_encode_json)),
    "json lines": lambda table, path: path.write_text(
        "\n".join(json.dumps(row, default=_encode_json) for row in table.to_pylist())
    ),
    "xlsx": _write_workbook,
    "parquet": pq.write_table,
    "delta": lambda table, path: write_deltalake(path, table),
    "ecsv": _make_astropy_writer("ascii.ecsv"),
    "fits": _make_astropy_writer("fits"),
    "votable": _make_astropy_writer("votable", tabledata_format="binary2"),
    "hdf5": _make_astropy_writer("hdf5", path="rows", serialize_meta=True),
}
