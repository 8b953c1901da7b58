"""The complete map from a row's columns to a study's published cluster id."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from starhouse_udfs.fitting.fits import Fit
from starhouse_udfs.fitting.model import NOISE_LABEL
from starhouse_udfs.preprocessing.preprocessor import Preprocessor

# A cluster keeps its id if the Jaccard index of its old and new members exceeds this. Above 0.5, a match is unique.
_MIN_JACCARD_INDEX = 0.5


@dataclass(frozen=True)
class AssignmentPipeline:
    """A preprocessor, a fit, and the published id of each of the fit's clusters.

    Attributes:
        columns: The names of the input columns.
        preprocessor: The map from those columns to scaled features.
        feature_indices: For each output of the preprocessor, the index of the fit's feature that it supplies.
        fit: The selected fit, or None if there is a single cluster.
        cluster_ids: The published id for each label of the fit.
        next_cluster_id: The next unused id, which exceeds every current and retired id.
    """

    columns: list[str]
    preprocessor: Preprocessor
    feature_indices: list[int]
    fit: Fit | None
    cluster_ids: list[int]
    next_cluster_id: int

    @property
    def required_columns(self) -> list[str]:
        """The input columns from which a used feature is derived."""
        return [
            self.columns[index]
            for index in sorted({feature.column_index for feature in self.preprocessor.used_features})
        ]

    def assign_clusters(self, columns: Mapping[str, pd.Series], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's cluster id (-1 for noise) and its probability. An absent column is treated as missing."""
        if self.fit is None:
            return np.zeros(n_rows, np.int32), np.ones(n_rows)
        missing_column = pd.Series(np.full(n_rows, np.nan))
        points = np.zeros((n_rows, len(self.fit.space.feature_mask)))
        ordered_columns = [columns.get(name, missing_column) for name in self.columns]
        points[:, self.feature_indices] = self.preprocessor.transform(ordered_columns, np.zeros(n_rows))[0]
        labels, probabilities = self.fit.memberships(points)
        return np.array([*self.cluster_ids, NOISE_LABEL], np.int32)[labels], probabilities.astype(np.float64)

    def inherit_cluster_ids(
        self, previous: AssignmentPipeline, columns: Mapping[str, pd.Series], n_rows: int
    ) -> AssignmentPipeline:
        """Return a copy in which each cluster that matches one of `previous` on these rows has that cluster's id.

        The other clusters get unused ids. If no cluster matches, the pipeline is returned unchanged.
        """
        if self.fit is None or previous.fit is None:
            return self
        old_ids, new_ids = previous.assign_clusters(columns, n_rows)[0], self.assign_clusters(columns, n_rows)[0]
        counts = pd.crosstab(new_ids, old_ids)
        overlaps = counts / (np.add.outer(counts.sum(axis=1).to_numpy(), counts.sum().to_numpy()) - counts)
        overlaps = overlaps.drop(index=NOISE_LABEL, columns=NOISE_LABEL, errors="ignore").stack()
        if not (id_map := dict(overlaps.index[overlaps > _MIN_JACCARD_INDEX])):
            return self
        unmatched_ids = [cluster_id for cluster_id in self.cluster_ids if cluster_id not in id_map]
        id_map |= {cluster_id: previous.next_cluster_id + index for index, cluster_id in enumerate(unmatched_ids)}
        return replace(
            self,
            cluster_ids=[int(id_map[cluster_id]) for cluster_id in self.cluster_ids],
            next_cluster_id=previous.next_cluster_id + len(unmatched_ids),
        )
