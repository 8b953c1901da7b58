"""Lossless conversion of floats and NumPy arrays to and from JSON values."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

ARRAY_TYPE = "array"
# Arrays with more elements are stored as base64. Decimal digits take over 3 times the space and 30 times the time.
MAX_DECIMAL_ELEMENTS = 2048
_DTYPES = {name: np.dtype(name).newbyteorder("<") for name in ("bool", "int16", "int32", "int64", "float32", "float64")}


def encode_float(value: float) -> float | str:
    """Return `value` if it is finite. JSON has no literal for the others, so return the string that Spark parses."""
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def encode_array(array: np.ndarray) -> dict[str, Any]:
    """Return the JSON object for `array`: its dtype, its shape, and either nested `values` or row-major `base64`."""
    dtype = _DTYPES[array.dtype.name]
    header = {"type": ARRAY_TYPE, "dtype": dtype.name, "shape": array.shape}
    if array.size > MAX_DECIMAL_ELEMENTS:
        return header | {"base64": base64.b64encode(np.ascontiguousarray(array, dtype).data).decode("ascii")}
    # A float32 widens exactly to a Python float, which `json` prints with enough digits to round-trip.
    values = array if np.isfinite(array).all() else np.vectorize(encode_float, otypes=[object])(array)
    return header | {"values": values.tolist()}


def decode_array(fields: Mapping[str, Any]) -> np.ndarray:
    """Return the array that `encode_array` encoded. It is writable and C-contiguous, as the kernels require."""
    dtype = _DTYPES[fields["dtype"]]
    values = np.frombuffer(base64.b64decode(fields["base64"]), dtype) if "base64" in fields else fields["values"]
    return np.array(values, dtype.name, order="C").reshape(fields["shape"])
