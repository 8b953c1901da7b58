"""Read an exported file back with astropy."""

import numpy as np
from astropy.table import Table


def read_exported_columns(path):
    """Return the file's columns as lists by name. Masked values, NaN and empty strings become None."""
    table = Table.read(path, format="ascii.mrt" if path.suffix == ".mrt" else None)
    return {name: [_normalize_value(value) for value in np.ma.asarray(table[name]).tolist()] for name in table.colnames}


def _normalize_value(value):
    value = value.decode() if isinstance(value, bytes) else value
    return None if value != value or value == "" else {"True": True, "False": False}.get(value, value)
