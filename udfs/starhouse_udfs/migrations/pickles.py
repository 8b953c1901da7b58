"""The migration of the pickled models of warehouse formats 1 and 2 to version 1 documents.

This is the only module that unpickles stored data. It imports nothing that a pickle names: each global is looked up in
the tables below and yields plain data. So a pickle cannot run code, and the classes can be moved or renamed.

The module paths, class names and attribute names here are those in existing warehouses. Never rename them.
"""

import io
import pickle
from typing import Any, ClassVar

import numpy as np

# For each pickled class: the document's type, and the document's field for each pickled attribute.
_PICKLED_CLASSES = {
    "starhouse_udfs.fitting.fits.Fit": (
        "fit",
        {
            "algorithm": "algorithm",
            "model": "model",
            "space": "coordinate_transform",
            "iterations": "iteration_count",
            "converged": "converged",
            "n_fitted": "fitted_row_count",
            "objective": "objective",
            "k_found": "non_empty_cluster_count",
            "polish_passes": "refinement_pass_count",
        },
    ),
    "starhouse_udfs.fitting.points.Space": (
        "coordinate_transform",
        {"active": "feature_mask", "origin": "origin", "unit": "scale"},
    ),
    "starhouse_udfs.fitting.centres.Centres": ("nearest_centre", {"centres": "centres"}),
    "starhouse_udfs.fitting.centres.Means": ("nearest_mean", {"centres": "centres"}),
    "starhouse_udfs.fitting.algorithms.kmedians.Medians": ("nearest_median", {"centres": "centres"}),
    "starhouse_udfs.fitting.algorithms.bisecting_kmeans.Tree": (
        "bisecting_tree",
        {"parents": "parent_labels", "centres": "centres"},
    ),
    "starhouse_udfs.fitting.gaussians.Mixture": (
        "gaussian_mixture",
        {"shares": "weights", "means": "means", "whiteners": "whitening_matrices", "floor": "min_variances"},
    ),
    "starhouse_udfs.fitting.neighbours.Neighbours": (
        "nearest_neighbour",
        {
            "rows": "reference_points",
            "groups": "labels",
            "reaches": "radii",
            "probabilities": "probabilities",
            "n_groups": "cluster_count",
        },
    ),
    "starhouse_udfs.fitting.algorithms.kde_minima.Intervals": ("intervals", {"cuts": "thresholds"}),
    "starhouse_udfs.fitting.given.Given": (
        "external_labels",
        {"names": "label_names", "n_labelled": "labelled_row_count", "objective": "objective"},
    ),
    "starhouse_udfs.treating.treatment.Treatment": (
        "preprocessing",
        {
            "features": "features",
            "donors": "imputation_donors",
            "loadings": "pca_loadings",
            "variance_shares": "explained_variance_ratios",
        },
    ),
    "starhouse_udfs.treating.encoding.Feature": (
        "feature",
        {
            "column": "column_index",
            "name": "column_name",
            "treatment": "encoding",
            "level": "category_level",
            "offset": "log_offset",
            "step": "rounding_step",
            "centre": "centre",
            "scale": "scale",
            "weight": "weight",
            "is_text": "is_string",
            "reason": "exclusion_reason",
        },
    ),
    "starhouse_udfs.treating.grouping.Grouping": (
        "pipeline",
        {
            "columns": "column_names",
            "treatment": "preprocessing",
            "axes": "feature_indices",
            "fit": "fit",
            "ids": "cluster_ids",
            "next_id": "next_cluster_id",
        },
    ),
}


class _PickledRecord(dict[str, Any]):
    """Replaces a pickled dataclass with its document's fields. The unpickler makes a subclass for each class."""

    class_path: ClassVar[str]

    def __setstate__(self, state: dict[str, Any]) -> None:
        type_name, fields = _PICKLED_CLASSES[self.class_path]
        self.update({"type": type_name} | {field: state[attribute] for attribute, field in fields.items()})


class _PickledDtype:
    """Replaces `numpy.dtype`, whose pickle gives the type code first and the byte order in its state."""

    def __init__(self, type_code: str, *_: object) -> None:
        self.dtype = np.dtype(type_code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _PickledArray(dict[str, Any]):
    """Replaces `numpy.ndarray` and its reconstructor with the fields of a document's array."""

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: tuple[int, tuple[int, ...], _PickledDtype, bool, bytes]) -> None:
        _, shape, pickled_dtype, is_column_major, data = state
        values = np.frombuffer(data, pickled_dtype.dtype).reshape(shape, order="F" if is_column_major else "C")
        self.update(type="array", dtype=values.dtype.name, shape=shape, values=values)


def _read_scalar(pickled_dtype: _PickledDtype, data: bytes) -> Any:
    return np.frombuffer(data, pickled_dtype.dtype).item()


_NUMPY_GLOBALS = {
    "numpy.dtype": _PickledDtype,
    "numpy.ndarray": _PickledArray,
    "numpy._core.multiarray._reconstruct": _PickledArray,
    "numpy._core.multiarray.scalar": _read_scalar,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if path in _NUMPY_GLOBALS:
            return _NUMPY_GLOBALS[path]
        if path in _PICKLED_CLASSES:
            return type(name, (_PickledRecord,), {"class_path": path})
        raise pickle.UnpicklingError(f"{path} is not a class that starhouse stored")


def convert_pickle(data: bytes) -> dict[str, Any]:
    """Return the version 1 document for a pickle, as `json.loads` would, but with each array's `values` in NumPy.

    Raises:
        ValueError: `data` is not a valid pickle, or names a class that formats 1 and 2 did not store.
    """
    try:
        return {"version": 1} | _RestrictedUnpickler(io.BytesIO(data)).load()
    except (pickle.UnpicklingError, AttributeError, EOFError, IndexError) as error:
        raise ValueError(error) from error
