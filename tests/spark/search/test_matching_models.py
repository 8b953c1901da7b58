"""The SQL that names clusters, matches catalogues and links associations, on tables of cluster parameters."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import CartesianDifferential, CartesianRepresentation, SkyCoord
from pyspark.errors import PySparkException
from scipy.sparse.csgraph import connected_components

from starhouse_udfs.steps.common_names import create_common_names
from tests.support.search_models import run_search_model

ASTROMETRY = ["ra_deg", "dec_deg", "parallax_mas", "pmra_mas_yr", "pmdec_mas_yr", "half_radius_deg", "n_members"]
# The first four are real clusters. The fifth is unrelated to M39 but at its position.
# The last two are the core of NGC 884 and a richer, wide group around it.
CLUSTERS = pd.DataFrame(
    [
        (322.83, 48.35, 3.37, -7.4, -19.7, 0.95, 511),
        (56.68, 24.11, 7.38, 19.96, -45.46, 1.15, 1721),
        (66.71, 16.08, 21.23, 104.14, -28.73, 4.21, 927),
        (276.38, -50.59, 2.25, 4.61, -20.75, 2.0, 22),
        (322.95, 48.44, 0.5, -3.0, -3.0, 0.1, 2000),
        (35.58, 57.16, 0.4, -0.67, -1.19, 0.09, 29),
        (35.98, 57.22, 0.4, -0.62, -1.15, 0.5, 38),
    ],
    columns=ASTROMETRY,
).assign(cluster_id=np.arange(1, 8), given_name=pd.array([None] * 7, "string"))
CATALOGUE = pd.DataFrame(
    [
        ("Theia 517", 322.83, 48.35, 3.37, -7.4, -19.7, 0.95, 511),
        ("Mamajek 4", 276.37, -50.64, 2.22, 3.66, -21.67, 2.41, 655),
        ("NGC 884", 35.58, 57.15, 0.4, -0.61, -1.14, 0.1, 600),
    ],
    columns=["Name", "ra", "dec", "parallax", "pmra", "pmdec", "r50", "N"],
)


def name_clusters(spark, catalogue=None, **settings):
    inputs = {
        "int_search__clusters": spark.createDataFrame(CLUSTERS),
        "int_search__common_names": create_common_names(spark),
    }
    if catalogue is not None:
        inputs["catalogue"] = spark.createDataFrame(catalogue)
        settings["catalogue"] = "catalogue"
        for model in ("int_search__catalogue", "int_search__catalogue_matches"):
            inputs[model] = run_search_model(spark, model, inputs, **settings)
    return (
        run_search_model(spark, "int_search__names", inputs, **settings).toPandas().set_index("cluster_id").sort_index()
    )


def test_clusters_get_common_names_without_a_catalogue(spark):
    names = name_clusters(spark, search_target="m 45")
    assert names.name.tolist() == [
        "M39",
        "Pleiades",
        "Hyades",
        "SH J182531-5035",
        "SH J213148+4826",
        "NGC 884",
        "SH J022355+5713",
    ]
    assert names.is_new.isna().all()
    assert names.target_rank.dropna().index.tolist() == [2]


def test_catalogue_match_allows_for_spread_and_new_cluster_gets_nearest_entry(spark):
    names = name_clusters(spark, CATALOGUE)
    assert names.name.tolist() == [
        "M39",
        "Pleiades",
        "Hyades",
        "Mamajek 4",
        "SH J213148+4826",
        "NGC 884",
        "NGC 884 (part 2)",
    ]
    assert names.catalogue_name.dropna().to_dict() == {1: "Theia 517", 4: "Mamajek 4", 6: "NGC 884", 7: "NGC 884"}
    assert names.is_new.tolist() == [False, False, False, False, True, False, False]
    assert names.nearest_catalogue_name.dropna().to_dict() == {5: "Theia 517"}
    separation = SkyCoord(322.83, 48.35, unit="deg").separation(SkyCoord(322.95, 48.44, unit="deg"))
    assert names.nearest_catalogue_separation_deg[5] == pytest.approx(separation.deg)


def test_unknown_search_target_raises_error(spark):
    with pytest.raises(PySparkException, match="No cluster is named Theia 1"):
        name_clusters(spark, CATALOGUE, search_target="Theia 1")


def link_clusters(spark, position_pc, velocity_km_s, has_radial=True):
    """Return the parent_id of each cluster, or 0."""
    motion = CartesianDifferential(np.transpose(velocity_km_s) * u.km / u.s)
    sky = SkyCoord(CartesianRepresentation(np.transpose(position_pc) * u.pc, differentials=motion))
    clusters = pd.DataFrame(
        {
            "cluster_id": np.arange(len(sky)),
            "ra_deg": sky.ra.deg,
            "dec_deg": sky.dec.deg,
            "distance_pc": sky.distance.pc,
            "distance_error_pc": 0.0,
            "pmra_mas_yr": sky.pm_ra_cosdec.value,
            "pmdec_mas_yr": sky.pm_dec.value,
            "radial_velocity_km_s": np.where(has_radial, sky.radial_velocity.value, np.nan),
            "radial_velocity_error_km_s": np.where(has_radial, 0.3, np.nan),
        }
    )
    parents = run_search_model(
        spark, "int_search__associations", {"int_search__clusters": spark.createDataFrame(clusters)}
    )
    return clusters.cluster_id.map(dict(parents.collect())).fillna(0).tolist()


def test_long_chain_of_comoving_clusters_forms_one_association(spark):
    rng = np.random.default_rng(0)
    distances = rng.permutation(100 + np.cumsum(rng.choice([3.0, 80.0], 150, p=[0.96, 0.04])))
    labels = pd.Series(connected_components(abs(distances - distances[:, None]) < 70)[1])
    expected = labels[labels.duplicated(keep=False)].rank(method="dense").reindex(labels.index, fill_value=0)
    assert expected.value_counts().max() > 30
    assert link_clusters(spark, distances[:, None] * [1, 0, 0], np.ones((150, 3))) == expected.tolist()


def test_associations_use_space_velocity_and_do_not_drift_along_a_chain(spark):
    """Each row is a position, a velocity, whether the radial velocity is known, and the expected parent_id."""
    cases = [
        # The radial velocities differ by 22 km/s, and the second pair lacks one of them.
        ((400, 0, 0), (0, 5, 0), True, 0),
        ((410, 0, 0), (22, 5, 0), True, 0),
        ((0, 400, 0), (5, 0, 0), True, 1),
        ((0, 410, 0), (5, 22, 0), False, 1),
        # One space velocity gives different proper motions 90 degrees apart.
        ((40, 0, 0), (30, 0, 9), True, 2),
        ((0, 40, 0), (30, 0, 9), False, 2),
        # Each link is below 5 km/s, but the ends differ by 12 km/s.
        ((-400, 0, 0), (0, 0, 0), True, 3),
        ((-410, 0, 0), (0, 4, 0), True, 3),
        ((-420, 0, 0), (0, 8.5, 0), True, 4),
        ((-430, 0, 0), (0, 12, 0), True, 4),
    ]
    positions, velocities, has_radial, expected = zip(*cases, strict=True)
    assert link_clusters(spark, positions, velocities, has_radial) == list(expected)
