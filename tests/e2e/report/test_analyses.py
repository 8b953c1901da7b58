"""Each query in analyses/ on the sample, against the same result computed with pandas from the marts."""

import re

import numpy as np
import pandas as pd
import pytest

from starhouse.config.project import get_project_directory
from starhouse.pipeline import queries
from starhouse.pipeline.context import RunContext

ANALYSES = sorted((get_project_directory() / "analyses").glob("*.sql"))
REF_PATTERN = re.compile(r"{{ ref\('(\w+)'\) }}")


def read_members(study):
    return study.read_table("star_cluster_members").query("probability >= 0.5")


def compute_catalogue_for_a_paper(study):
    clusters = study.read_table("star_clusters").sort_values("cluster_id")
    decimals = {"ra_deg": 3, "dec_deg": 3, "distance_pc": 0, "mass_msun": 0, "extinction_v_mag": 2}
    decimals |= dict.fromkeys(("log_age", "log_age_low", "log_age_high"), 2)
    return clusters[~clusters["flags"].str.contains("suspect")].round(decimals)


def compute_chosen_k(study):
    fits = study.read_table("best_k").merge(study.read_table("scopes"), on="scope_id", suffixes=("", "_of_scope"))
    return fits.sort_values(["scope_id", "is_chosen", "algorithm"], ascending=[True, False, True])


def compute_colour_magnitude_diagram(study):
    members = read_members(study).dropna(subset="bp_rp_mag")
    distance_pc = members.cluster_id.map(study.read_table("star_clusters").set_index("cluster_id").distance_pc)
    return members.assign(absolute_g_mag=members.g_mag + 5 - 5 * np.log10(distance_pc))


def compute_group_quality(study):
    return pd.DataFrame(
        {
            "cluster_id": cluster_id,
            "n_rows": rows.weight.sum(),
            "mean_silhouette": np.average(rows.silhouette, weights=rows.weight),
            "share_nearer_another_group": np.average(rows.silhouette < 0, weights=rows.weight),
            "nearest_cluster_id": rows.nearest_cluster_id.mode().min(),
        }
        for cluster_id, rows in study.read_table("silhouettes").groupby("cluster_id")
    ).sort_values("mean_silhouette", ascending=False)


def compute_k_by_index(study):
    return study.read_table("validity_indices").query("rank == 1")


def compute_members_of_a_cluster(study):
    return read_members(study).query("cluster_id == 1").sort_values(["g_mag", "source_id"])


def compute_members_to_follow_up(study):
    members = read_members(study)
    return members[(members.ruwe > 1.4) | members.is_off_sequence.eq(True) | members.is_off_velocity.eq(True)]


def compute_nearest_clusters(study):
    return study.read_table("star_clusters").sort_values("distance_pc")


def compute_radial_profile(study):
    return (
        study.read_table("radial_profiles").query("covered_fraction >= 0.25").sort_values(["cluster_id", "ring_index"])
    )


def compute_star_clusters_by_group(study):
    members = read_members(study)
    # The nullable dtype keeps the ids exact, and keeps the members that are in no group.
    groups = study.read_table("cluster_members").set_index("point_id").cluster_id.astype("Int64")
    members = members.assign(group_id=members.source_id.map(groups))
    counts = members.groupby(["name", "group_id"], dropna=False).size().reset_index(name="n_members")
    return counts.assign(share_of_cluster=counts.n_members / counts.name.map(members.name.value_counts()))


def compute_where_rows_went(study):
    funnel = study.read_table("filter_funnel").sort_values(["branch", "cut_order"])
    return funnel.assign(share_of_landed_rows=funnel.rows_removed / funnel.groupby("branch").rows_in.transform("first"))


# Each analysis's reference function, and the columns to sort both results by if the query's order can have ties.
REFERENCES = {
    "catalogue_for_a_paper": (compute_catalogue_for_a_paper, []),
    "chosen_k": (compute_chosen_k, []),
    "colour_magnitude_diagram": (compute_colour_magnitude_diagram, ["name", "designation"]),
    "group_quality": (compute_group_quality, []),
    "k_by_index": (compute_k_by_index, ["scope_id", "algorithm", "index_name", "k"]),
    "members_of_a_cluster": (compute_members_of_a_cluster, []),
    "members_to_follow_up": (compute_members_to_follow_up, ["name", "designation"]),
    "nearest_clusters": (compute_nearest_clusters, []),
    "radial_profile": (compute_radial_profile, []),
    "star_clusters_by_group": (compute_star_clusters_by_group, ["name", "group_id"]),
    "where_rows_went": (compute_where_rows_went, []),
}


def convert_to_lists(rows, sort_columns):
    """Return the columns as lists by name, with None for every type of missing value."""
    rows = rows.sort_values(sort_columns)
    return rows.astype(object).where(rows.notna(), None).to_dict("list")


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda file: file.stem)
def test_analysis_on_the_sample_equals_the_pandas_reference(analysis, sample, spark):
    compute_reference, sort_columns = REFERENCES[analysis.stem]
    sql = REF_PATTERN.sub(rf"{sample.name}.\1", analysis.read_text())
    actual = convert_to_lists(queries.run_query(RunContext(sample.warehouse), sql).toArrow().to_pandas(), sort_columns)
    reference = compute_reference(sample)
    assert len(reference) > 0
    expected = convert_to_lists(reference[list(actual)], sort_columns)
    for column, values in actual.items():
        assert values == pytest.approx(expected[column]), column
