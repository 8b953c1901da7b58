"""A table's preprocessing, which is fitted on a sample and can then be applied to any rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from starhouse_udfs.errors import InputError
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.preprocessing.encoding import (
    INVALID_VALUE_REASONS,
    MAX_DISCRETE_VALUE_COUNT,
    Feature,
    encode_column,
)
from starhouse_udfs.preprocessing.feature_selection import find_associated_flags, select_informative_columns
from starhouse_udfs.preprocessing.principal_components import compute_principal_components
from starhouse_udfs.rounding import generate_normal_noise
from starhouse_udfs.thresholds import MAX_FITTED_FEATURES

# The approximate row count of the fitting sample. It estimates a mean or a standard deviation to 1% of the standard
# deviation.
SAMPLE_SIZE = 10_000
# A table with more features is projected on this many principal components. A mixture component has p (p + 3) / 2
# parameters, and few tables have enough rows to estimate them for a larger p.
_MAX_DIMENSIONS = 20
# A missing value is imputed from this many nearest donors.
_NEIGHBOUR_COUNT = 10
# The number of sampled rows that are stored as donors.
_DONOR_COUNT = 500
# If this fraction of the columns are associated flags or categories, any clusters are in their joint patterns, which
# the full jitter would mask.
_MIN_FLAG_FRACTION = 0.75
# The jitter of those columns is then multiplied by this factor. With less jitter, the vote would split on single flags.
_FLAG_JITTER_FACTOR = 0.8
# The maximum number of exclusion reasons in an error message.
_MAX_REPORTED_REASONS = 10


@dataclass(frozen=True)
class Preprocessor:
    """The fitted map from a table's columns to m dimensions, through p used features.

    Attributes:
        features: All features, including the excluded ones, whose weight is 0.
        donors: (d, p) scaled rows from which missing values are imputed.
        loadings: (m, p) principal components, or None if there is no projection.
        variance_ratios: (m,) the fraction of the variance that each component explains, or None.
    """

    features: list[Feature]
    donors: np.ndarray
    loadings: np.ndarray | None = None
    variance_ratios: np.ndarray | None = None

    @property
    def used_features(self) -> list[Feature]:
        return [feature for feature in self.features if feature.weight]

    @property
    def n_dimensions(self) -> int:
        return len(self.used_features if self.loadings is None else self.loadings)

    def transform(self, columns: Sequence[pd.Series], draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Preprocess the n rows of `columns`. The (n,) uniform `draws` seed each row's jitter.

        Returns:
            The (n, m) exact values, which determine a row's cluster, and the (n, m) jittered values, which are fitted
                and scored. In those, rounded values have jitter and a missing value is copied from one neighbour, so
                that neither creates a point mass.
        """
        exact, jitter_scales = _scale_features(self.used_features, columns, len(draws))
        standard_normals = generate_normal_noise(draws, exact.shape[1] + 1)
        jittered = exact + jitter_scales * standard_normals[:, 1:]
        if len(incomplete_rows := np.flatnonzero(np.isnan(exact).any(axis=1))):
            is_missing = np.isnan(exact[incomplete_rows])
            means, sampled_values = self._impute_from_donors(
                exact[incomplete_rows], ndtr(standard_normals[incomplete_rows, 0])
            )
            exact[incomplete_rows] = np.where(is_missing, means, exact[incomplete_rows])
            jittered[incomplete_rows] = np.where(is_missing, sampled_values, jittered[incomplete_rows])
        return (exact, jittered) if self.loadings is None else (exact @ self.loadings.T, jittered @ self.loadings.T)

    def _impute_from_donors(self, rows: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return two (n, p) imputations of `rows`: the nearest donors' mean, and the values of one of those donors.

        The (n,) uniform `draws` select that donor. A distance is the mean over the features present in both rows. If no
        neighbour has a value, the result is the feature's centre.
        """
        (row_values, row_mask), (donor_values, donor_mask) = (
            (np.nan_to_num(x), 1.0 - np.isnan(x)) for x in (rows, self.donors)
        )
        squared_distances = (
            row_values**2 @ donor_mask.T - 2 * row_values @ donor_values.T + row_mask @ (donor_values**2).T
        )
        # Add one pseudo-feature at the expected squared distance of unrelated rows, 2, so that a donor with few
        # features in common does not appear close.
        nearest = np.argsort((squared_distances + 2) / (row_mask @ donor_mask.T + 1), axis=1, kind="stable")[
            :, :_NEIGHBOUR_COUNT
        ]
        totals, counts, sampled_values = np.zeros((3, *rows.shape))
        for rank in range(nearest.shape[1]):
            donor = nearest[np.arange(len(rows)), ((draws * nearest.shape[1]).astype(int) + rank) % nearest.shape[1]]
            sampled_values = np.where(counts > 0, sampled_values, donor_values[donor])
            totals, counts = totals + donor_values[donor], counts + donor_mask[donor]
        return totals / counts.clip(1), sampled_values


def fit_preprocessor(
    names: Sequence[str],
    columns: Sequence[pd.Series],
    draws: np.ndarray,
    settings: Settings,
    max_dimensions: int | None = None,
    is_supervised: bool = False,
) -> Preprocessor:
    """Fit the preprocessing to a sample.

    Args:
        names: The column names.
        columns: The values of each column, with the n rows sorted by `draws`.
        draws: (n,) each row's uniform random value.
        settings: The study's settings.
        max_dimensions: For a second-level scope, the limit on the output dimensions.
        is_supervised: Whether the result feeds a classifier. A column that has no clusters or little variance may still
            predict the label, so none is excluded as noise, and only the setting `pca` causes a projection.

    Raises:
        InputError: A requested column cannot be encoded, or no column can. A second-level scope or a classifier's fold
            is a subset of rows that were already validated, so there such a column is only excluded.
    """
    overrides = settings["treatments"] or {}
    features = encode_columns(names, columns, settings)
    if not (max_dimensions or is_supervised):
        validate_features(features, settings)
    if settings["max_correlation"]:
        features = _exclude_correlated_features(features, columns, draws, settings["max_correlation"])
    if not (settings["features"] or is_supervised):
        column_indices = np.array([feature.column_index for feature in features if feature.weight], int)
        selected_columns = select_informative_columns(*_scale_and_fill(features, columns, draws), column_indices)
        is_noise = {
            column: column not in selected_columns and names[column] not in overrides for column in column_indices
        }
        features = [
            feature.mark_excluded("adds only noise") if feature.weight and is_noise[feature.column_index] else feature
            for feature in features
        ]

    features = _adjust_jitter(features, _scale_and_fill(features, columns, draws)[0])
    donors = [column[:_DONOR_COUNT] for column in columns]
    scaled, jitter_scales = _scale_features([feature for feature in features if feature.weight], donors, len(donors[0]))
    preprocessor = Preprocessor(
        features, scaled + jitter_scales * generate_normal_noise(draws[:_DONOR_COUNT], scaled.shape[1])
    )
    pca = None if max_dimensions else settings["pca"]
    is_too_wide = not is_supervised and len(preprocessor.used_features) > (max_dimensions or _MAX_DIMENSIONS)
    if not preprocessor.used_features or not (pca or is_too_wide):
        return preprocessor
    covariance = np.atleast_2d(np.cov(preprocessor.transform(columns, draws)[0].T, bias=True))
    loadings, variance_ratios = compute_principal_components(covariance, pca or max_dimensions or _MAX_DIMENSIONS)
    return replace(
        preprocessor,
        loadings=loadings[:MAX_FITTED_FEATURES].copy(),
        variance_ratios=variance_ratios[:MAX_FITTED_FEATURES].copy(),
    )


def encode_columns(names: Sequence[str], columns: Sequence[pd.Series], settings: Settings) -> list[Feature]:
    """Return the weighted features of all `columns`, which have the `names`, including the excluded features."""
    is_named, overrides = bool(settings["features"]), settings["treatments"] or {}
    weights = settings["feature_weights"] or [1] * len(names)
    return [
        replace(feature, weight=feature.weight * weight) if weight else feature.mark_excluded("its weight is 0")
        for index, (name, column, weight) in enumerate(zip(names, columns, weights, strict=True))
        for feature in encode_column(index, name, column, overrides.get(name), is_named)
    ]


def validate_features(features: list[Feature], settings: Settings) -> None:
    """Raise InputError if a column that `settings` request has invalid values, or if none is usable or constant."""
    requested = settings["features"] or settings["treatments"] or ()
    for feature in features:
        if feature.name in requested and feature.reason in INVALID_VALUE_REASONS:
            raise InputError(
                f'The column "{feature.name}" cannot be a feature ({feature.reason}); correct it in the file, leave it '
                "out, or set its entry in treatments."
            )
    if not any(feature.weight or feature.reason == "constant" for feature in features):
        reasons = "; ".join(f"{feature.name}: {feature.reason}" for feature in features[:_MAX_REPORTED_REASONS])
        raise InputError(f"No column can be a feature ({reasons}); name some in features, or set treatments.")


def _scale_features(features: Sequence[Feature], columns: Sequence[pd.Series], n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, p) scaled values, with NaN for missing ones, and the (n, p) standard deviations of the jitter."""
    scaled, jitter_scales = np.empty((2, len(features), n))
    for j, feature in enumerate(features):
        values, factor = feature.encode_values(columns[feature.column_index]), feature.weight / feature.scale
        scaled[j], jitter_scales[j] = (values - feature.centre) * factor, feature.compute_jitter_scales(values) * factor
    return scaled.T, jitter_scales.T


def _scale_and_fill(
    features: list[Feature], columns: Sequence[pd.Series], draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the exact and the jittered (n, p) values of the used features.

    A missing value is replaced by an arbitrary value of its column, which creates no association with other features.
    """
    scaled, jitter_scales = _scale_features([feature for feature in features if feature.weight], columns, len(draws))
    for values, jitter_scale in zip(scaled.T, jitter_scales.T, strict=True):
        is_missing = np.isnan(values)
        source_indices = np.resize(np.flatnonzero(~is_missing)[::-1], is_missing.sum())
        values[is_missing], jitter_scale[is_missing] = values[source_indices], jitter_scale[source_indices]
    return scaled, scaled + jitter_scales * generate_normal_noise(draws, scaled.shape[1])


def _adjust_jitter(features: list[Feature], points: np.ndarray) -> list[Feature]:
    """Return `features` with less jitter, or none, if the gaps in the exact (n, p) `points` are not due to rounding."""
    if _has_few_distinct_rows(points):
        return [replace(feature, step=0.0) for feature in features]
    column_indices = np.array([feature.column_index for feature in features if feature.weight], int)
    flags = find_associated_flags(points, column_indices)
    if len(flags) < _MIN_FLAG_FRACTION * len(set(column_indices)):
        return features
    return [
        replace(feature, step=feature.step * _FLAG_JITTER_FACTOR) if feature.column_index in flags else feature
        for feature in features
    ]


def _has_few_distinct_rows(points: np.ndarray) -> bool:
    """Return whether `points` are duplicates of a few rows, which do not cover every combination of their values."""
    if not points.size or any(len(np.unique(values)) > MAX_DISCRETE_VALUE_COUNT for values in points.T):
        return False
    combinations = math.prod(len(np.unique(values)) for values in points.T)
    return len(np.unique(points, axis=0)) < min(combinations, MAX_DISCRETE_VALUE_COUNT + 1)


def _exclude_correlated_features(
    features: list[Feature], columns: Sequence[pd.Series], draws: np.ndarray, max_correlation: float
) -> list[Feature]:
    """Exclude each feature whose absolute correlation with an earlier feature reaches `max_correlation`."""
    used_indices = [index for index, feature in enumerate(features) if feature.weight]
    points = _scale_and_fill(features, columns, draws)[0]
    is_correlated = (
        np.tril(np.abs(np.atleast_2d(np.corrcoef(points.T))) > max_correlation - 1e-12, -1) if used_indices else []
    )
    correlated_features = {
        index: features[used_indices[row.argmax()]]
        for index, row in zip(used_indices, is_correlated, strict=True)
        if row.any()
    }
    return [
        feature.mark_excluded(f"repeats {correlated_features[i].name}") if i in correlated_features else feature
        for i, feature in enumerate(features)
    ]
