import pandas as pd
import pytest

from tests.support.dbt_context import load_macros


def query_votes(spark, ranks, vote):
    """Return the rows of `k_votes` for `ranks`, which has scope_id, algorithm, index_name, k and rank."""
    ranks = ranks.assign(fit_id=ranks.k, is_candidate=True, value=0.0, scope_rank=ranks["rank"])
    spark.createDataFrame(ranks).createOrReplaceTempView("ranks")
    voters = [
        "ball_hall",
        "calinski_harabasz",
        "davies_bouldin",
        "hartigan",
        "krzanowski_lai",
        "ratkowsky_lance",
        "rand",
    ]
    return spark.sql(load_macros(1, vote=vote, indices=voters).compute_k_votes("ranks")).toPandas()


def test_podium_vote_reproduces_all_80_scores_of_the_thesis(spark, shared):
    index_names = {
        "ball": "ball_hall",
        "ch": "calinski_harabasz",
        "db": "davies_bouldin",
        "kl": "krzanowski_lai",
        "ratkowsky": "ratkowsky_lance",
    }
    ranks = pd.read_csv(shared / "reference/thesis_vote_ranks.csv").replace({"index_name": index_names})
    expected = pd.read_csv(shared / "reference/thesis_vote_scores.csv").set_index(["experiment", "k"]).score
    actual = query_votes(spark, ranks.assign(scope_id=ranks.experiment, algorithm="gmm"), "podium")
    assert len(expected) == 80
    assert actual.set_index(["scope_id", "k"]).score[expected.index].tolist() == expected.tolist()


@pytest.mark.parametrize(("vote", "expected"), [("borda", [2, 3, 2]), ("tally", [1, 1, 1])])
def test_index_absent_from_the_indices_setting_awards_no_points(spark, vote, expected):
    ranks_by_index = {"calinski_harabasz": [1, 2, 3], "davies_bouldin": [3, 1, 1], "trace_w": [1, 2, 3]}
    rows = [(name, k, rank) for name, ranks in ranks_by_index.items() for k, rank in enumerate(ranks, 2)]
    ranks = pd.DataFrame(rows, columns=["index_name", "k", "rank"]).assign(scope_id=1, algorithm="kmeans")
    assert query_votes(spark, ranks, vote).sort_values("k").score.tolist() == expected
