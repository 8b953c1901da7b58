"""Select the axes on which a scatter plot separates the groups best."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

MAX_ROWS_PER_GROUP = 100  # Rows sampled per group. The cap gives a small group the weight of a large one.
MAX_SAMPLE_ROWS = 2000  # Rows sampled in total, which suffices to rank the axes.
NEIGHBOUR_COUNT = 5  # Nearest neighbours that determine a row's purity.


def rank_axes(values: np.ndarray, groups: np.ndarray) -> list[int]:
    """Return the column indices of `values`: the pair with the highest purity, then the rest by purity as a third axis.

    `values` has shape (rows, features) and `groups` has shape (rows,). The purity of a set of axes is the fraction of
    nearest neighbours, in those axes, that belong to the row's group.
    """
    columns, group_ids = list(range(values.shape[1])), np.unique(groups)
    rows = np.concatenate([np.flatnonzero(groups == group)[:MAX_ROWS_PER_GROUP] for group in group_ids])[
        :MAX_SAMPLE_ROWS
    ]
    if len(columns) < 3 or len(group_ids) < 2 or len(rows) <= NEIGHBOUR_COUNT:
        return columns
    values, groups = values[rows], groups[rows]

    def compute_purity(axes: tuple[int, ...]) -> float:
        _, neighbours = KDTree(values[:, axes]).query(values[:, axes], NEIGHBOUR_COUNT + 1)
        return float((groups[neighbours] == groups[:, None]).mean())

    pair = max(combinations(columns, 2), key=compute_purity)
    return [*pair, *sorted(set(columns) - set(pair), key=lambda third: -compute_purity((*pair, third)))]
