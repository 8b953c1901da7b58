"""Convert NumPy and astropy masked arrays to Arrow arrays."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_arrow(column: NDArray) -> pa.Array:
    """Return `column`, of shape (rows, ...), as an Arrow array with a null for each masked value."""
    data, mask = np.asarray(np.ma.getdata(column)), np.ma.getmaskarray(column)
    if data.dtype.kind == "c":
        data = data.astype(str)
    if data.ndim > 1:
        return pa.array(np.ma.array(data, mask=mask).tolist())
    if data.dtype == object:
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in data]
        return pa.array(cells, mask=mask)
    return pa.array(data.astype(data.dtype.newbyteorder("="), copy=False), mask=mask)
