"""The model of the algorithm `given`, whose labels come from the column `label_column`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starhouse_udfs.fitting.model import NOISE_LABEL


@dataclass(frozen=True)
class ExternalLabels:
    """The clusters that a user's labels define in one scope.

    Attributes:
        names: The distinct labels in sorted order. A cluster's number is its index in this list.
        n_labelled: The number of rows that are not noise.
        objective: The within-cluster sum of squares of those rows.
    """

    names: list[str]
    n_labelled: int
    objective: float

    def predict_labels(self, names: pa.ChunkedArray) -> np.ndarray:
        """Return the (n,) int16 cluster number of each of `names`, or NOISE_LABEL for a null or unknown name."""
        indices = pc.index_in(names, pa.array(self.names, names.type))
        return indices.fill_null(NOISE_LABEL).to_numpy().astype(np.int16)
