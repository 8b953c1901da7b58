import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from starhouse_udfs.steps.separation_scores import score_labellings
from tests.support.dbt_context import load_macros
from tests.support.model_selection import materialize_view


@pytest.fixture(scope="session")
def view_factory(spark):
    """Return a function that creates the views `labels`, `fits`, `moments` and `separations` from fixed labels.

    Its argument `scopes` lists (x, {(algorithm, k): labels}) or (x, {...}, probabilities), and it returns the macros.
    In a sweep, k = 1 and the largest k are neighbours of the range, not candidates.
    """

    def create_views(scopes, **settings):
        points, fits, measures = [], [], []
        for scope_id, (x, labellings, *probabilities) in enumerate(scopes, 1):
            fit_ids = list(range(len(fits), len(fits) + len(labellings)))
            max_k = max(k for _, k in labellings) if len(labellings) > 1 else np.inf
            fits += [(scope_id, i, name, k, 1 < k < max_k) for i, (name, k) in zip(fit_ids, labellings, strict=True)]
            measures.append(score_labellings(x, dict(zip(fit_ids, labellings.values(), strict=True)), pair_rows=2000))
            row_probabilities = probabilities[0] if probabilities else np.ones(len(x))
            points.append(
                pd.DataFrame(x)
                .add_prefix("f")
                .assign(
                    scope_id=scope_id,
                    point_id=range(len(x)),
                    label="",
                    draw=np.random.default_rng(0).random(len(x)),
                    fit_ids=[fit_ids] * len(x),
                    cluster_ids=np.column_stack(list(labellings.values())).tolist(),
                    probabilities=[[probability] * len(fit_ids) for probability in row_probabilities],
                )
            )
        materialize_view(spark.createDataFrame(pd.concat(points)), "labels")
        materialize_view(spark.createDataFrame(pa.concat_tables(measures)), "separations")
        fit_table = pd.DataFrame(fits, columns=["scope_id", "fit_id", "algorithm", "k", "is_candidate"])
        materialize_view(spark.createDataFrame(fit_table.assign(objective=0.0, n_parameters=0)), "fits")
        macros = load_macros(scopes[0][0].shape[1], **settings)
        materialize_view(spark.sql(macros.compute_group_moments("labels")), "moments")
        return macros

    return create_views
