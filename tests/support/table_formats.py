"""Functions that write an astropy table in each supported format.

Each takes a directory and returns the file to load.
"""

import json
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
from astropy.io import fits, votable
from astropy.table import Table

Writer = Callable[[Table, Path], Path]
Rows = list[tuple[object, ...]]


def make_astropy_writer(name: str, format: str, **options: object) -> Writer:
    def write_file(table: Table, directory: Path) -> Path:
        table.write(directory / name, format=format, **options)
        return directory / name

    return write_file


def write_mrt(table: Table, directory: Path) -> Path:
    table = table.copy()
    for column in table.itercols():
        if column.dtype.kind == "f":
            column.format = ".6f"
    return make_astropy_writer("table.mrt", "ascii.mrt")(table, directory)


def write_vizier_table(table: Table, directory: Path) -> Path:
    """Write an MRT and move its description to a ReadMe, which gives VizieR's layout."""
    path = write_mrt(table, directory)
    description, separator_line, rows = path.read_text().rpartition("-" * 80 + "\n")
    path.unlink()
    (directory / "ReadMe").write_text(f"{description}{separator_line}(End)\n")
    (directory / "table.dat").write_text(rows)
    return directory / "table.dat"


def write_column_fits(table: Table, directory: Path) -> Path:
    """Write TOPCAT's column FITS: one row, whose cells have the shape (width, rows)."""
    row_major_hdu = fits.table_to_hdu(table)
    columns = []
    for column in row_major_hdu.columns:
        cells, width = np.asarray(row_major_hdu.data[column.name]), column.format.repeat
        column_format, shape = f"{width * len(table)}{column.format.format}", f"({width},{len(table)})"
        cells = cells[None] if column.format.format == "A" else cells[None, :, None]
        columns.append(fits.Column(column.name, column_format, column.unit, column.null, dim=shape, array=cells))
    fits.BinTableHDU.from_columns(columns).writeto(directory / "table.colfits")
    return directory / "table.colfits"


def make_votable_writer(encoding: str, transform: Callable[[str, int], str]) -> Writer:
    def write_file(table: Table, directory: Path) -> Path:
        votable.from_table(table).to_xml(str(path := directory / "table.vot"), tabledata_format=encoding)
        path.write_text(transform(path.read_text(), len(table)))
        return path

    return write_file


def add_nrows(text: str, row_count: int) -> str:
    return text.replace("<TABLE>", f'<TABLE nrows="{row_count}">')


def add_namespace_prefix(text: str, _: int) -> str:
    declaration, text = text.split("<VOTABLE")
    text = ("<VOTABLE" + text).replace("<", "<v:").replace("<v:/", "</v:").replace("xmlns=", "xmlns:v=")
    return declaration + text


def prepend_table(text: str, _: int) -> str:
    rows = "<DATA><TABLEDATA><TR><TD>1</TD></TR></TABLEDATA></DATA>"
    return text.replace("<TABLE>", f'<TABLE><FIELD name="q" datatype="int"/>{rows}</TABLE><TABLE>')


def make_json_writer(serialize: Callable[[Table, Rows], str]) -> Writer:
    def write_file(table: Table, directory: Path) -> Path:
        rows = list(zip(*(column.tolist() for column in table.itercols()), strict=True))
        (directory / "table.json").write_text(serialize(table, rows))
        return directory / "table.json"

    return write_file


def format_tap_response(table: Table, rows: Rows) -> str:
    metadata = [{"name": column.name, "unit": column.unit and str(column.unit)} for column in table.itercols()]
    return json.dumps({"metadata": metadata, "data": rows})


def make_records(table: Table, rows: Rows) -> list[dict[str, object]]:
    return [dict(zip(table.colnames, row, strict=True)) for row in rows]


def write_workbook(table: Table, directory: Path) -> Path:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    # A spreadsheet rounds a number to 15 digits, so the ids are text.
    columns = [(column.astype(str) if column.name == "source_id" else column).tolist() for column in table.itercols()]
    for row in [table.colnames, *zip(*columns, strict=True)]:
        sheet.append(row)
    workbook.save(directory / "table.xlsx")
    return directory / "table.xlsx"


def write_zip(table: Table, directory: Path) -> Path:
    with zipfile.ZipFile(directory / "tables.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, half in {"a.fits": table[: len(table) // 2], "b.parquet": table[len(table) // 2 :]}.items():
            archive.write(make_astropy_writer(name, name[2:])(half, directory), f"cones/{name}")
    return directory / "tables.zip"


WRITERS: dict[str, Writer] = {
    "CSV": make_astropy_writer("table.csv", "ascii.csv"),
    "xlsx": write_workbook,
    "IPAC": make_astropy_writer("table.tbl", "ascii.ipac"),
    "MRT": write_mrt,
    "VizieR's .dat": write_vizier_table,
    "fixed width, ruled": make_astropy_writer("table.txt", "ascii.fixed_width_two_line"),
    "fixed width, barred": make_astropy_writer("table.txt", "ascii.fixed_width"),
    "fixed width, bare": make_astropy_writer("table.txt", "ascii.fixed_width", delimiter=None),
    "reStructuredText": make_astropy_writer("table.txt", "ascii.rst"),
    "ECSV": make_astropy_writer("table.ecsv", "ascii.ecsv"),
    "ECSV with masks": make_astropy_writer("table.ecsv", "ascii.ecsv", serialize_method="data_mask"),
    "FITS": make_astropy_writer("table.fits", "fits"),
    "FITS with masks": make_astropy_writer("table.fits", "fits", serialize_method="data_mask"),
    "column FITS": write_column_fits,
    "HDF5": make_astropy_writer("table.h5", "hdf5", path="cone/stars", serialize_meta=True),
    "Parquet": make_astropy_writer("table.parquet", "parquet"),
    "VOTable with nrows": make_votable_writer("tabledata", add_nrows),
    "BINARY2 with nrows": make_votable_writer("binary2", add_nrows),
    "VOTable with a prefix": make_votable_writer("tabledata", add_namespace_prefix),
    "VOTable's second table": make_votable_writer("binary2", prepend_table),
    "TAP's JSON": make_json_writer(format_tap_response),
    "JSON records": make_json_writer(lambda table, rows: json.dumps(make_records(table, rows))),
    "JSON lines": make_json_writer(lambda table, rows: "\n".join(map(json.dumps, make_records(table, rows)))),
    "zip": write_zip,
}


def write_table(format_name: str, table: Table, directory: Path) -> Path:
    with warnings.catch_warnings(action="ignore"):
        return WRITERS[format_name](table, directory)
