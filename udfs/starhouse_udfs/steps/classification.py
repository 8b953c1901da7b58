"""The Spark steps of classification. The training set is a bounded sample; fits and predictions run on executors."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StringType, StructType

from starhouse_udfs.classification.algorithms import Candidate
from starhouse_udfs.classification.examples import Examples, compute_features, predict_fold
from starhouse_udfs.classification.training import predict_labels
from starhouse_udfs.errors import InputError
from starhouse_udfs.fitting.model import Settings
from starhouse_udfs.steps.scopes import get_feature_names
from starhouse_udfs.steps.tasks import broadcast_value, get_core_count, map_on_executors

# The maximum number of distinct labels.
MAX_CLASSES = 100


def collect_training_examples(rows: DataFrame, settings: Settings) -> Examples:
    """Collect the training split of `int_classify__rows`, which is the only input of preprocessing, tuning and fitting.

    Raises:
        InputError: There are too many or too few classes, or a requested column cannot be encoded.
    """
    training_rows = rows.where("split = 'train'")
    classes = [row.label for row in training_rows.select("label").distinct().limit(MAX_CLASSES + 1).collect()]
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels have more than {MAX_CLASSES} classes; merge classes, or check label_column.")
    if len(classes) < 2:
        subject = f"only the class {classes[0]!r} has" if classes else "no class has"
        raise InputError(
            f"Classification needs two classes, and {subject} 5 or more usable rows; "
            "check the labels, or set unlisted_label to make a class of the rows that have none."
        )
    feature_names = get_feature_names(rows, "x")
    frame = (
        training_rows.select(*feature_names, "label", "fold", "position")
        .toArrow()
        .to_pandas()
        .sort_values(["position", "label"])
    )
    if settings["has_stars"] and not settings["features"]:
        # The settings of the preprocessing refer to the partition's feature sets, and not to the astrometry used here.
        settings = dict.fromkeys(settings) | {
            "seed": settings["seed"],
            "columns": feature_names,
            "treatments": dict.fromkeys(feature_names, "number"),
        }
    columns = frame[feature_names].set_axis(settings["columns"], axis="columns")
    examples = Examples(columns, frame["label"].to_numpy(dtype=object), frame["fold"].to_numpy(), settings)
    examples.validate_columns()
    return examples


def cross_validate(spark: SparkSession, examples: Examples, candidates: list[Candidate]) -> DataFrame:
    """Return the confusion counts of every candidate on every fold. `candidate_id` is the 1-based list position."""
    folds = np.unique(examples.folds).tolist()
    jobs = [(candidate_index, fold) for candidate_index in range(len(candidates)) for fold in folds]
    n_tasks = min(len(jobs), 2 * get_core_count(spark))
    get_examples = broadcast_value(spark, examples)

    def validate_candidates(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        examples = get_examples()
        for task_id, fold in itertools.product((task_id for batch in batches for task_id in batch["id"]), folds):
            # Jobs are assigned round-robin, so that the slow algorithms are spread evenly over the tasks.
            if not (indices := [index for index, job_fold in jobs[task_id::n_tasks] if job_fold == fold]):
                continue
            predictions = predict_fold([candidates[index] for index in indices], examples, fold)
            for index, predicted_labels in zip(indices, predictions, strict=True):
                pairs = {"label": examples.labels[examples.folds == fold], "predicted_label": predicted_labels}
                counts = pd.DataFrame(pairs).value_counts().reset_index(name="n_rows")
                yield counts.assign(candidate_id=index + 1, fold=fold, **candidates[index]._asdict())

    schema = "candidate_id int, algorithm string, parameters string, fold int, "
    schema += "label string, predicted_label string, n_rows long"
    return spark.range(n_tasks, numPartitions=n_tasks).mapInPandas(validate_candidates, schema)


def classify_rows(rows: DataFrame, split: str, candidates: DataFrame, settings: Settings) -> DataFrame:
    """Train each candidate on the training split, and predict the labels of the rows in `split`.

    Args:
        rows: `int_classify__rows`.
        split: The value of the column `split` to predict: "test" or "unlabelled".
        candidates: The columns algorithm and parameters, with at most one row for each algorithm.
        settings: The settings of the preprocessing, and `seed`.

    Returns:
        One row for each input row and algorithm, with `predicted_label` and `probability`.
    """
    examples = collect_training_examples(rows, settings)
    preprocessor = examples.fit_preprocessor()
    models = map_on_executors(
        rows.sparkSession,
        lambda candidate: (candidate.algorithm, examples.train_classifier(candidate, preprocessor)),
        [Candidate(row.algorithm, row.parameters) for row in candidates.collect()],
    )
    get_models = broadcast_value(rows.sparkSession, models)
    feature_names = get_feature_names(rows, "x")
    targets = rows.where(F.col("split") == split).select("point_id", "designation", "label", *feature_names)

    def predict_batches(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        task_models = get_models()
        for batch in filter(len, batches):
            features, keys = compute_features(preprocessor, batch[feature_names]), batch.drop(columns=feature_names)
            for algorithm, model in task_models:
                labels, probabilities = predict_labels(model, features)
                yield keys.assign(algorithm=algorithm, predicted_label=labels, probability=probabilities)

    schema = StructType(list(targets.drop(*feature_names).schema))
    schema.add("algorithm", StringType()).add("predicted_label", StringType()).add("probability", DoubleType())
    return targets.mapInPandas(predict_batches, schema)
