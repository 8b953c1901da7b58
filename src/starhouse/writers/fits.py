"""Write a FITS binary table. astropy encodes one batch at a time, so that memory does not grow with the row count."""

import io
import json
import warnings
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from astropy.io import fits

from starhouse.writers.astropy_tables import build_table
from starhouse.writers.rows import Column, Rows
from starhouse_udfs.errors import InputError

_BLOCK_BYTES = 2880  # The FITS block size, to which the data is padded.
_MAX_COLUMNS = 999  # The FITS limit on TFIELDS.
_MAX_NAME_LENGTH = 68  # Characters in the string value of one header card.


def write_fits(rows: Rows, file: BinaryIO) -> None:
    """Write `rows` to `file` as an empty primary HDU and a binary table extension."""
    _validate_column_names(rows.schema.names)
    columns = rows.columns
    header, _ = _encode_batch(columns, [pa.array([], column.type) for column in columns])
    _add_metadata(header, rows)
    file.write(fits.PrimaryHDU().header.tostring().encode())
    file.write(header.tostring().encode())
    for arrays in rows.iter_portable_batches(header["NAXIS1"]):
        file.write(_encode_batch(columns, arrays)[1])
    file.write(bytes(-rows.row_count * header["NAXIS1"] % _BLOCK_BYTES))


def _validate_column_names(names: list[str]) -> None:
    if len(names) > _MAX_COLUMNS:
        raise InputError(
            f"FITS holds at most {_MAX_COLUMNS} columns, not {len(names)}; select fewer, or export to .parquet or .vot."
        )
    for name in names:
        if not (name.isascii() and name.isprintable() and len(name.replace("'", "''")) <= _MAX_NAME_LENGTH):
            raise InputError(
                f"FITS cannot hold the column name {name!r}; rename it with `as`, or export to .parquet or .vot."
            )


def _encode_batch(columns: list[Column], arrays: list[pa.Array]) -> tuple[fits.Header, bytes]:
    """Return the header and the unpadded data of the binary table that astropy writes for `arrays`."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=fits.verify.VerifyWarning):
        build_table(columns, list(map(_convert_column, columns, arrays, strict=True))).write(buffer, format="fits")
    buffer.seek(0)
    fits.Header.fromfile(buffer)  # skips the primary HDU
    header = fits.Header.fromfile(buffer)
    return header, buffer.read(header["NAXIS1"] * header["NAXIS2"])


def _convert_column(column: Column, values: pa.Array) -> np.ndarray:
    """Return `values` in a dtype that is the same for every batch, and that FITS stores without loss."""
    if column.is_string:
        return values.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False).astype(f"S{column.width}")
    if pa.types.is_floating(column.type) or not (column.has_nulls or column.type == pa.int8()):
        return values.to_numpy(zero_copy_only=False)
    # FITS has no signed byte, and astropy reads an undefined logical as false. A null integer is stored as the minimum
    # of its type, which the values of a narrower type cannot equal.
    values = values.cast(pa.int16() if column.type.bit_width <= 8 else pa.int64())
    integers = np.ma.masked_array(values.fill_null(0).to_numpy(), values.is_null().to_numpy(zero_copy_only=False))
    integers.fill_value = np.iinfo(integers.dtype).min
    if (integers == integers.fill_value).any():
        raise InputError(
            f"FITS cannot hold both nulls and {integers.fill_value} in the column {column.name!r}; "
            "export to .parquet or .vot."
        )
    return integers


def _add_metadata(header: fits.Header, rows: Rows) -> None:
    header["NAXIS2"] = rows.row_count
    for number, column in enumerate(rows.columns, 1):
        if column.description:
            header[f"TCOMM{number}"] = column.description.encode("ascii", "replace").decode()
        if column.ucd:
            header[f"TUCD{number}"] = column.ucd
    header["LONGSTRN"] = ("OGIP 1.0", "Long text continues over several cards")
    header["CREATOR"] = "starhouse"
    # A header holds only ASCII, and json.dumps escapes all other characters.
    header["RUNINFO"] = json.dumps(rows.provenance)
