"""Read FITS tables. astropy decodes one slice of rows at a time, which bounds the memory for large files."""

import io
import math
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from starhouse.readers import limits
from starhouse.readers.formats import astropy_metadata
from starhouse.readers.formats.table_selection import TableSummary, select_table
from starhouse.readers.masked_arrays import to_arrow
from starhouse.readers.source import Source, make_chunks
from starhouse_udfs.errors import InputError

# The size of a FITS block, from the FITS standard.
_RECORD_BYTES = 2880
_HDU_CLASSES = {"BINTABLE": fits.BinTableHDU, "TABLE": fits.TableHDU}
# astropy's default fill value for integers, as stored in 32 and in 16 bits.
_ASTROPY_FILL_VALUES = (999_999, 999_999 % 2**16)
_YAML_HEADER = re.compile(r"--BEGIN-ASTROPY-SERIALIZED-COLUMNS--\n(.*)--END-ASTROPY-SERIALIZED-COLUMNS--", re.DOTALL)

warnings.filterwarnings("ignore", category=AstropyWarning, module=r"astropy\.(io|units|table)")


def read_source(path: Path, stream: io.BufferedReader) -> Source:
    """Return the selected table of the FITS file at `path`, whose decompressed content is `stream`."""
    file: IO[bytes] = stream
    if not stream.seekable():
        shutil.copyfileobj(stream, file := tempfile.TemporaryFile())  # noqa: SIM115 (closed by _read_batches)
    headers = _read_headers(file)
    # A tile-compressed image or table is also stored as a binary table.
    tables = [
        (header, offset)
        for offset, header in headers.items()
        if header.get("XTENSION") in _HDU_CLASSES and not (header.get("ZIMAGE") or header.get("ZTABLE"))
    ]
    if not tables:
        raise InputError(
            "the table is compressed in tiles; unpack it with funpack"
            if any(header.get("ZTABLE") for header in headers.values())
            else "this FITS file holds no table; load a catalogue, not an image"
        )
    selection_warnings: list[str] = []
    summaries = [TableSummary(h.get("EXTNAME", ""), _get_column_cards(h, "TTYPE"), h["NAXIS2"]) for h, _ in tables]
    header, offset = tables[select_table(summaries, selection_warnings)]
    source = Source(
        _get_column_cards(header, "TTYPE"),
        make_chunks(_read_batches(file, header, offset)),
        units=dict(enumerate(_get_column_cards(header, "TUNIT"))),
        descriptions=dict(enumerate(_get_column_cards(header, "TCOMM"))),
        comments="\n".join(f"{name} = {value}" for name, value in header.items() if not name.startswith("T")),
        warnings=selection_warnings,
    )
    if match := _YAML_HEADER.search("\n".join(header.get("COMMENT", []))):
        # A line that is longer than a card is continued with a backslash.
        astropy_metadata.apply_yaml_header(source, match[1].replace("\\\n", ""))
    return source


def _get_column_cards(header: fits.Header, keyword: str) -> list[str]:
    """Return the value of the indexed `keyword`, such as TTYPE, for each column."""
    limits.check_column_count(header["TFIELDS"])
    return [str(header.get(f"{keyword}{n + 1}", "")).strip() for n in range(header["TFIELDS"])]


def _read_headers(file: IO[bytes]) -> dict[int, fits.Header]:
    """Return the header of each HDU, by the offset of its data."""
    headers, offset = {}, 0
    while file.seek(offset) == offset and file.read(1) in (b"S", b"X"):
        file.seek(offset)
        header = fits.Header.fromfile(file)
        headers[file.tell()], offset = header, file.tell() + max(0, header.data_size_padded)
    return headers


def _read_batches(file: IO[bytes], header: fits.Header, data_offset: int) -> Iterator[list[pa.Array]]:
    """Yield the columns of each slice of rows, and then close `file`."""
    with file:
        if data_offset + header.data_size > file.seek(0, io.SEEK_END):
            raise EOFError("the file ends before the data that its header declares")
        # Variable-length arrays are stored in a heap after the last row, so such a table is read in one slice.
        if header.get("PCOUNT"):
            limits.check_in_memory_size(header.data_size, limits.MAX_IN_MEMORY_BYTES, "variable-length FITS arrays")
            file.seek(data_offset)
            yield _decode_rows(header, file.read(header.data_size))
            return
        row_count, widths = _convert_to_row_major(header)
        offsets = list(accumulate((row_count * width for width in widths), initial=data_offset))
        rows_per_chunk = max(1, limits.CHUNK_BYTES // sum(widths))
        for start in range(0, row_count, rows_per_chunk):
            header["NAXIS2"] = min(rows_per_chunk, row_count - start)
            slices = []
            for offset, width in zip(offsets, widths, strict=False):
                file.seek(offset + start * width)
                slices.append(np.frombuffer(file.read(header["NAXIS2"] * width), np.uint8).reshape(-1, width))
            yield _decode_rows(header, np.hstack(slices).tobytes())


def _convert_to_row_major(header: fits.Header) -> tuple[int, list[int]]:
    """Return the row count, and the bytes per row in each contiguous part of the data. An ordinary table has one part.

    TOPCAT's column FITS has one row, in which each cell holds an entire column and has the row count as its last
    dimension. In that case, modify `header` to describe the equivalent ordinary table.
    """
    shapes = [[int(size) for size in re.findall(r"\d+", card)] for card in _get_column_cards(header, "TDIM")]
    codes = [card.lstrip("0123456789") for card in _get_column_cards(header, "TFORM")]
    are_scalar_strings = set(codes) == {"A"} and max(map(len, shapes)) == 1
    if header["NAXIS2"] != 1 or not all(shapes) or len({shape[-1] for shape in shapes}) > 1 or are_scalar_strings:
        return header["NAXIS2"], [header["NAXIS1"]]
    for n, (shape, code) in enumerate(zip(shapes, codes, strict=True), 1):
        header[f"TFORM{n}"] = f"{math.prod(shape[:-1])}{code}"
        header[f"TDIM{n}"] = f"({','.join(map(str, shape[:-1]))})"
        if len(shape) <= 2:
            del header[f"TDIM{n}"]
    widths = [fits.Column("cell", card).dtype.itemsize for card in _get_column_cards(header, "TFORM")]
    header["NAXIS1"] = sum(widths)
    return shapes[0][-1], widths


def _decode_rows(header: fits.Header, data: bytes) -> list[pa.Array]:
    # astropy requires non-empty, unique column names.
    header.update({f"TTYPE{n + 1}": f"c{n}" for n in range(header["TFIELDS"])})
    hdu_bytes = header.tostring().encode() + data + bytes(-len(data) % _RECORD_BYTES)
    hdu = _HDU_CLASSES[header["XTENSION"]].fromstring(hdu_bytes, uint=True, character_as_bytes=True)
    stored_rows = np.frombuffer(data, hdu.data.dtype, header["NAXIS2"])
    columns = []
    for n, column in enumerate(hdu.columns):
        # TNULL refers to the stored value, before scaling or parsing. astropy compares it with the decoded value.
        stored_values, null_value, code = stored_rows[column.name], header.get(f"TNULL{n + 1}"), column.format.format
        if code in "PQ":
            # Each cell is an (item count, heap offset) pair, and any number of cells may share one range of the heap.
            limits.check_decompressed_size(8 * int(stored_values[:, 0].sum()), len(data))
        cells, mask = np.asarray(hdu.data.field(n)), np.zeros((), bool)
        if header["XTENSION"] == "TABLE":
            mask = np.isin(np.char.strip(stored_values), [b"", str(header.get(f"TNULL{n + 1}", "")).strip().encode()])
        elif code == "L":
            mask = stored_values == 0
        elif code in "BIJK" and isinstance(null_value, int):
            # Contrary to the standard, astropy writes an unsigned column's TNULL with the TZERO offset applied.
            is_unsigned = cells.dtype.kind == "u" and stored_values.dtype.kind == "i"
            is_offset = null_value in _ASTROPY_FILL_VALUES or null_value > np.iinfo(stored_values.dtype).max
            mask = (cells if is_unsigned and is_offset else stored_values) == null_value
        columns.append(to_arrow(np.ma.array(cells, mask=mask)))
    return columns
