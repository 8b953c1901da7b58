"""The mapping between stored names and Python names.

Type names and the keys of `attributes` are in users' warehouses: changing one requires a new DOCUMENT_VERSION and a
migration. Class paths and attribute names are never stored: update them here when the code is moved or renamed.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from functools import cached_property

DOCUMENT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class RecordType:
    """A dataclass that can be stored.

    Attributes:
        name: The stored value of the record's `type` field.
        class_path: `module:class`. It is imported on first use, so that an unused algorithm's libraries are not loaded.
        attributes: The Python attribute for each stored field, in the stored order.
    """

    name: str
    class_path: str
    attributes: Mapping[str, str]

    @cached_property
    def python_class(self) -> type:
        return pkgutil.resolve_name(self.class_path)

    @cached_property
    def float_attributes(self) -> set[str]:
        """The attributes in which a stored string such as "NaN" is a non-finite number."""
        return {field.name for field in dataclasses.fields(self.python_class) if field.type in (float, float | None)}


RECORD_TYPES = (
    RecordType(
        "fit",
        "starhouse_udfs.fitting.fits:Fit",
        {
            "algorithm": "algorithm",
            "model": "model",
            "coordinate_transform": "space",
            "iteration_count": "iterations",
            "converged": "converged",
            "fitted_row_count": "n_fitted",
            "objective": "objective",
            "non_empty_cluster_count": "k_found",
            "refinement_pass_count": "polish_passes",
        },
    ),
    RecordType(
        "coordinate_transform",
        "starhouse_udfs.fitting.points:CoordinateTransform",
        {"feature_mask": "feature_mask", "origin": "origin", "scale": "scale"},
    ),
    RecordType("nearest_centre", "starhouse_udfs.fitting.centres:Centres", {"centres": "centres"}),
    RecordType("nearest_mean", "starhouse_udfs.fitting.centres:Means", {"centres": "centres"}),
    RecordType("nearest_median", "starhouse_udfs.fitting.algorithms.kmedians:Medians", {"centres": "centres"}),
    RecordType(
        "bisecting_tree",
        "starhouse_udfs.fitting.algorithms.bisecting_kmeans:Tree",
        {"parent_labels": "parents", "centres": "centres"},
    ),
    RecordType(
        "gaussian_mixture",
        "starhouse_udfs.fitting.gaussians:Mixture",
        {"weights": "weights", "means": "means", "whitening_matrices": "whitening_matrices", "min_variances": "floor"},
    ),
    RecordType(
        "nearest_neighbour",
        "starhouse_udfs.fitting.neighbours:Neighbours",
        {
            "reference_points": "reference_points",
            "labels": "reference_labels",
            "radii": "radii",
            "probabilities": "probabilities",
            "cluster_count": "n_clusters",
        },
    ),
    RecordType("intervals", "starhouse_udfs.fitting.algorithms.kde_minima:Intervals", {"thresholds": "thresholds"}),
    RecordType(
        "external_labels",
        "starhouse_udfs.fitting.external_labels:ExternalLabels",
        {"label_names": "names", "labelled_row_count": "n_labelled", "objective": "objective"},
    ),
    RecordType(
        "preprocessing",
        "starhouse_udfs.preprocessing.preprocessor:Preprocessor",
        {
            "features": "features",
            "imputation_donors": "donors",
            "pca_loadings": "loadings",
            "explained_variance_ratios": "variance_ratios",
        },
    ),
    RecordType(
        "feature",
        "starhouse_udfs.preprocessing.encoding:Feature",
        {
            "column_index": "column_index",
            "column_name": "name",
            "encoding": "treatment",
            "category_level": "level",
            "log_offset": "offset",
            "rounding_step": "step",
            "centre": "centre",
            "scale": "scale",
            "weight": "weight",
            "is_string": "is_text",
            "exclusion_reason": "reason",
            "wrap_start": "wrap_start",
            "parser_version": "parser_version",
        },
    ),
    RecordType(
        "pipeline",
        "starhouse_udfs.preprocessing.assignment_pipeline:AssignmentPipeline",
        {
            "column_names": "columns",
            "preprocessing": "preprocessor",
            "feature_indices": "feature_indices",
            "fit": "fit",
            "cluster_ids": "cluster_ids",
            "next_cluster_id": "next_cluster_id",
        },
    ),
)
