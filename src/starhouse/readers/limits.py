"""Size limits for one input file. Each is far above normal use and is documented in docs/loading.md."""

from starhouse.readers.source import MalformedRow
from starhouse_udfs.errors import InputError

# The maximum number of columns in a file or dataset.
MAX_COLUMNS = 4_000
# The maximum size of one text line or VOTable row.
MAX_LINE_BYTES = 16 << 20
# The maximum size of the comments and metadata before the first row.
MAX_HEADER_BYTES = 16 << 20
# The maximum size of a file after decompression.
MAX_DECOMPRESSED_BYTES = 1 << 40
# The maximum ratio of decompressed to compressed size. Real tables have ratios of 2 to 50.
MAX_COMPRESSION_RATIO = 200
# Up to this decompressed size, any compression ratio is accepted.
MIN_DECOMPRESSION_LIMIT_BYTES = 256 << 20
# The maximum size of a layout that cannot be streamed: a workbook, compressed column FITS, or FITS with variable-length
# arrays.
MAX_IN_MEMORY_BYTES = 1 << 30
# The maximum size of a JSON file. Parsed JSON takes about ten times its size in memory.
MAX_JSON_BYTES = 256 << 20
# The maximum number of malformed rows in a file.
MAX_MALFORMED_ROWS = 100_000
# A larger fraction of malformed rows indicates a wrong layout rather than errors in single rows.
MAX_MALFORMED_FRACTION = 0.2
# Up to this number of malformed rows, MAX_MALFORMED_FRACTION is not applied.
TOLERATED_MALFORMED_ROWS = 10

# The approximate size of the rows that are processed in one step.
CHUNK_BYTES = 16 << 20


def check_column_count(column_count: int) -> None:
    """Raise InputError if `column_count` exceeds MAX_COLUMNS."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"the file has {column_count:,} columns and the limit is {MAX_COLUMNS:,}; remove some columns")


def check_row_size(size_bytes: int) -> None:
    """Raise InputError if `size_bytes` exceeds MAX_LINE_BYTES."""
    if size_bytes > MAX_LINE_BYTES:
        raise InputError(
            f"a line or row is longer than the limit of {MAX_LINE_BYTES >> 20} MB; check that the file is a table"
        )


def check_header_size(size_bytes: int) -> None:
    """Raise InputError if `size_bytes` exceeds MAX_HEADER_BYTES."""
    if size_bytes > MAX_HEADER_BYTES:
        raise InputError(f"the header is longer than the limit of {MAX_HEADER_BYTES >> 20} MB; shorten it")


def check_in_memory_size(size_bytes: int, max_bytes: int, format_name: str) -> None:
    """Raise InputError if `size_bytes` exceeds `max_bytes`, the limit for the non-streaming format `format_name`."""
    if size_bytes > max_bytes:
        raise InputError(
            f"the file is over the limit of {max_bytes >> 20:,} MB for {format_name}, which is read into memory; "
            "save it as Parquet or FITS"
        )


def check_malformed_rows(rows: list[MalformedRow], well_formed_count: int, row_label: str, is_final: bool) -> None:
    """Raise InputError if a file has too many malformed `rows`. Their fraction is checked only if `is_final`."""
    total_count = len(rows) + well_formed_count
    max_count = max(TOLERATED_MALFORMED_ROWS, MAX_MALFORMED_FRACTION * total_count) if well_formed_count else 0
    if len(rows) > MAX_MALFORMED_ROWS or (is_final and len(rows) > max_count):
        raise InputError(
            f"{len(rows):,} of the {total_count:,} rows read are malformed, which exceeds the limit "
            f"(the first is {row_label} {rows[0].line}: {rows[0].reason}); correct the file or the load's options"
        )


def check_decompressed_size(size_bytes: int, compressed_bytes: int) -> None:
    """Raise InputError if `size_bytes` exceeds the decompression limit for a file of `compressed_bytes`."""
    max_bytes = min(
        max(MAX_COMPRESSION_RATIO * compressed_bytes, MIN_DECOMPRESSION_LIMIT_BYTES), MAX_DECOMPRESSED_BYTES
    )
    if size_bytes > max_bytes:
        raise InputError(
            f"the file decompresses to more than its limit of {max_bytes >> 20:,} MB "
            f"({MAX_COMPRESSION_RATIO} times its size, 1 TB at most); "
            "if it is a real table, decompress it or save it as CSV"
        )
