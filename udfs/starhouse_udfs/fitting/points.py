"""Weighted float32 rows in the memory layout that the kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from starhouse_udfs.kernels.simd import flatten_blocks, to_blocks, to_weight_blocks


@dataclass(frozen=True)
class CoordinateTransform:
    """The map from a scope's P features to the p float32 coordinates of its models.

    It drops constant features, and shifts and scales in float64, so that neither a distant outlier nor the user's units
    reduce precision. All features have the same scale, which preserves their geometry.

    Attributes:
        feature_mask: (P,) true for the features that are not constant.
        origin: (p,) the medians of those features.
        scale: The length of one coordinate unit in feature units, a power of two.
    """

    feature_mask: np.ndarray
    origin: np.ndarray
    scale: float

    @classmethod
    def from_features(cls, features: np.ndarray, ranges: np.ndarray | None = None) -> Self:
        """Fit the transform to (n, P) `features`. If they are a sample, pass the whole scope's (P,) `ranges`."""
        ranges = np.ptp(features, axis=0) if ranges is None else ranges
        varying_features = features[:, ranges > 0]
        origin = np.median(varying_features, axis=0)
        # Coordinates are limited to about 1e6, so that a squared distance cannot overflow.
        spread = max(np.abs(varying_features - origin).sum(axis=1).mean(), ranges.max() / 1e6)
        return cls(ranges > 0, origin, float(2 ** np.round(np.log2(spread))) if spread else 1.0)

    def scale_length(self, length: float | None) -> float | None:
        """Convert `length` from feature units to coordinate units. None is returned unchanged."""
        return length and length / self.scale

    def transform(self, features: np.ndarray) -> Points:
        """Convert (n, P) `features` to points of weight 1."""
        rows = np.ascontiguousarray((features[:, self.feature_mask] - self.origin) / self.scale, np.float32)
        return Points(rows, np.ones(len(rows), np.float32), self)


@dataclass(frozen=True)
class Points:
    """(n, p) float32 `rows` in the coordinates of `space`. Row i represents `weights[i]` rows of its scope."""

    rows: np.ndarray
    weights: np.ndarray
    space: CoordinateTransform

    @classmethod
    def from_features(cls, features: np.ndarray) -> Points:
        """Fit a transform to (n, P) `features`, and apply it to them."""
        return CoordinateTransform.from_features(features).transform(features)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def blocks(self) -> np.ndarray:
        """(blocks, p, LANE_COUNT): the transposed rows, padded with copies of the last row."""
        return to_blocks(self.rows)

    @cached_property
    def block_weights(self) -> np.ndarray:
        """(blocks, LANE_COUNT): the weights, padded with zeros."""
        return to_weight_blocks(self.weights)

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """(n,) float64: the squared Euclidean norm of each row."""
        return np.einsum("ij,ij->i", self.rows, self.rows, dtype=np.float64)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum(dtype=np.float64))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.weights.astype(np.float64) @ self.rows / self.total_weight

    @cached_property
    def covariance(self) -> np.ndarray:
        centred = self.rows - self.mean
        return (centred.T * self.weights) @ centred / self.total_weight

    def to_row_values(self, lanes: np.ndarray) -> np.ndarray:
        """Convert a kernel's (blocks, LANE_COUNT) output to (n,) values, without the padding."""
        return flatten_blocks(lanes, len(self))

    def take(self, indices: np.ndarray) -> Points:
        """Return the points at `indices`."""
        return Points(self.rows.take(indices, axis=0), self.weights[indices], self.space)

    def merge_duplicates(self) -> Points:
        """Return the points in sorted order, with equal rows merged and their weights summed."""
        ordered = self.take(np.lexsort(self.rows.T)) if self.rows.size else self
        first_indices = np.flatnonzero(np.r_[True, (ordered.rows[1:] != ordered.rows[:-1]).any(axis=1)])
        return Points(ordered.rows[first_indices], np.add.reduceat(ordered.weights, first_indices), self.space)
