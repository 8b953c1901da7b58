"""Astronomy files whose headers declare far more than they hold, and VOTable cells at the edges of the standard."""

import io
import tracemalloc

import h5py
import numpy as np
import pytest
from astropy.io import fits

from starhouse_udfs.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")

# Far below each declared extent, and above what the imports and one chunk allocate.
MAX_ALLOCATED_BYTES = 100 << 20


def make_votable(fields, cells, attributes="", version="1.4"):
    data = f"<DATA><TABLEDATA><TR>{''.join(f'<TD>{cell}</TD>' for cell in cells)}</TR></TABLEDATA></DATA>"
    return f'<VOTABLE version="{version}"><RESOURCE><TABLE {attributes}>{fields}{data}</TABLE></RESOURCE></VOTABLE>'


def make_fits(**cards):
    fits.BinTableHDU.from_columns([fits.Column("a", "D", array=[1.5])]).writeto(buffer := io.BytesIO())
    content = bytearray(buffer.getvalue())
    for keyword, value in cards.items():
        offset = content.index(keyword.ljust(8).encode() + b"=", 2880)
        content[offset : offset + 80] = fits.Card(keyword, value).image.encode()
    return bytes(content)


def make_fits_with_shared_heap():
    """Return a table whose 2,000 rows all refer to one array of 100,000 doubles."""
    arrays = [np.zeros(100_000), *[np.zeros(0)] * 1999]
    fits.BinTableHDU.from_columns([fits.Column("a", "PD()", array=arrays)]).writeto(buffer := io.BytesIO())
    content = bytearray(buffer.getvalue())
    content[5760 : 5760 + 8 * 2000] = content[5760:5768] * 2000
    return bytes(content)


def make_sparse_hdf5():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.create_dataset("stars", (10**11,), [("a", "f8")], chunks=(100,))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make_content", "cause"),
    [
        (lambda: make_fits(NAXIS2=10**12), "truncated"),
        (lambda: make_fits(NAXIS1=10**10), "truncated"),
        (lambda: make_fits(PCOUNT=10**9), "truncated"),
        (lambda: make_fits(TFIELDS=10**9), "columns"),
        (make_fits_with_shared_heap, "decompresses to more than"),
        (make_sparse_hdf5, "decompresses to more than"),
        (lambda: make_votable('<FIELD name="a" datatype="double" arraysize="50000x50000"/>', [""]), "row is longer"),
    ],
)
def test_extent_that_the_file_does_not_hold_is_rejected_without_allocating_it(reader, make_content, cause):
    content = make_content()
    reader(make_votable('<FIELD name="a" datatype="int"/>', [1]))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            reader(content)
        assert tracemalloc.get_traced_memory()[1] < MAX_ALLOCATED_BYTES
    finally:
        tracemalloc.stop()


def test_votable_with_a_huge_declared_row_count_and_string_width_loads(reader):
    fields = '<FIELD name="a" datatype="char" arraysize="500000000"/>'
    assert reader(make_votable(fields, ["x"], attributes=f'nrows="{10**12}"'))["a"] == ["x"]


@pytest.mark.parametrize(
    ("attributes", "cell", "expected"),
    [
        ('datatype="short"', "70000", 70000),
        ('datatype="int"', "", None),
        ('datatype="int"', "0x1F", 31),
        ('datatype="double" arraysize="1"', "1.5", 1.5),
        ('datatype="double" arraysize="*"', "1.5 NaN", "[1.5, null]"),
        ('datatype="char" arraysize="2"', "<![CDATA[a<b>c]]>", "a<b>c"),
    ],
)
def test_votable_cell_keeps_its_value(reader, attributes, cell, expected):
    content = make_votable(f'<FIELD name="a" {attributes}/><FIELD name="b" datatype="int"/>', [cell, 1], version="1.1")
    assert reader(f'\n<?xml version="1.0"?>{content}\nQuery took 1 s').table.to_pylist()[0].get("a") == expected


def test_votable_cell_with_an_encoding_is_rejected_instead_of_read_as_null(reader):
    content = make_votable('<FIELD name="a" datatype="double"/>', ["P/gAAAAAAAA="])
    with pytest.raises(InputError, match="TD cell has an encoding"):
        reader(content.replace("<TD>", '<TD encoding="base64">'))
