"""Simulate Gaia's bulk download: gzipped ECSV with a long header and `null` for missing values."""

import gzip
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from starhouse.simulation import catalogue

ROWS_PER_FILE = 500_000
# This many distinct rows are compressed once and repeated, which saves minutes and favours neither reader.
DISTINCT_ROWS = 25_000
# The (dtype, null fraction) of the other columns of DR3's gaia_source, in about their real proportions.
FILLER_COLUMNS = (
    *[("float32", 0.1)] * 7,
    *[("float32", 0.75)] * 4,
    *[("float32", 0.98)] * 3,
    *[("int16", 0.05)] * 3,
    *[("bool", 0.0)] * 2,
    ("float64", 0.05),
)
TYPE_NAMES = {"double": "float64", "float": "float32", "large_string": "string"}


def simulate_stars(row_count: int, column_count: int) -> pa.Table:
    """Return a simulated catalogue, truncated or padded with filler columns to `column_count` columns."""
    table = pa.Table.from_pandas(catalogue(row_count, seed=0).drop(columns="true_cluster"), preserve_index=False)
    table = table.select(range(min(column_count, table.num_columns)))
    rng = np.random.default_rng(0)
    for i in range(column_count - table.num_columns):
        dtype, null_fraction = FILLER_COLUMNS[i % len(FILLER_COLUMNS)]
        values = (
            rng.random(row_count) < 0.1
            if dtype == "bool"
            else rng.lognormal(2, 1.5, row_count).clip(max=3e4).astype(dtype)
        )
        table = table.append_column(f"quantity_{i}", pa.array(values, mask=rng.random(row_count) < null_fraction))
    return table


def format_header(table: pa.Table, part_number: int) -> bytes:
    """Return the ECSV header of `table`. `part_number` makes each file's content unique."""
    lines = ["%ECSV 1.0", "---", "delimiter: ','", "datatype:"]
    for field in table.schema:
        datatype = TYPE_NAMES.get(str(field.type), str(field.type))
        lines += ["-", f"  name: {field.name}", f"  datatype: {datatype}", f"  description: Simulated {field.name}"]
        lines += ["  meta:", "    ucd: meta.code"]
    lines += ["meta:", f"  part: {part_number}"]
    return ("".join(f"# {line}\n" for line in lines) + ",".join(table.column_names) + "\n").encode()


def format_rows(table: pa.Table) -> bytes:
    """Return the rows of `table` as CSV, with the bulk download's spellings of null and booleans."""
    boolean_spellings = {"true": "True", "false": "False"}
    cells = [column.cast(pa.string()).fill_null("null") for column in table.columns]
    buffer = io.BytesIO()
    arrow_csv.write_csv(
        pa.table(cells, names=table.column_names),
        buffer,
        arrow_csv.WriteOptions(include_header=False, quoting_style="none"),
    )
    result = buffer.getvalue()
    for old, new in boolean_spellings.items():
        result = result.replace(old.encode(), new.encode())
    return result


def write_files(directory: Path, row_count: int, column_count: int) -> list[Path]:
    """Write at least `row_count` rows to an even number of files in the new `directory`, and return their paths."""
    directory.mkdir()
    file_count = 2 * -(-row_count // (2 * ROWS_PER_FILE))
    repeat_count = -(-row_count // (file_count * DISTINCT_ROWS))
    table = simulate_stars(-(-row_count // (file_count * repeat_count)), column_count)
    gzip_member = gzip.compress(format_rows(table), 6)
    files = [directory / f"GaiaSource_{part_number:06d}.csv.gz" for part_number in range(file_count)]
    for part_number, path in enumerate(files):
        with path.open("wb") as file:
            file.writelines([gzip.compress(format_header(table, part_number)), *[gzip_member] * repeat_count])
    return files
