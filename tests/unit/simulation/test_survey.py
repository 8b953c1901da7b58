"""The simulator's output, compared with astropy, scipy and its own parameters."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from scipy import stats

from starhouse.simulation import SAMPLE, Cluster, Cone, Survey, catalogue, cluster_stars, sample
from starhouse_udfs.errors import ConfigurationError


def to_sky_coord(stars):
    return SkyCoord(stars.ra.to_numpy() * u.deg, stars.dec.to_numpy() * u.deg)


@pytest.fixture(scope="module")
def sky():
    return catalogue(60_000, 3, g_limit=21)


@pytest.mark.parametrize("star_count", [1, 2, 40, 500, 4001])
def test_same_seed_gives_same_catalogue_at_any_size(star_count):
    stars = catalogue(star_count, 5, cone=(10, 20, 1))
    assert len(stars) == star_count
    pd.testing.assert_frame_equal(stars, catalogue(star_count, 5, cone=(10, 20, 1)))
    assert not set(stars.source_id) & set(catalogue(star_count, 6, cone=(10, 20, 1)).source_id)


def test_source_ids_are_unique_and_exceed_float64_precision(sky):
    assert sky.source_id.is_unique
    assert sky.source_id.min() > 2**53
    assert (sky.designation == "Simulated " + sky.source_id.astype(str)).all()


@pytest.mark.parametrize("cone", [(0.1, -30, 2), (45, 90, 5), (266, -29, 0.01), (200, -89, 100)])
def test_stars_fill_the_cone_and_stay_inside_it(cone):
    stars = catalogue(3000, 1, cone=cone)
    separation = to_sky_coord(stars).separation(SkyCoord(cone[0] * u.deg, cone[1] * u.deg)).deg
    assert 0.98 * cone[2] < separation.max() <= cone[2] * (1 + 1e-6)
    assert stars.ra.between(0, 360, inclusive="left").all()
    assert stars.phot_g_mean_mag.max() <= 18


def test_galactic_coordinates_match_astropy(sky):
    simulated = SkyCoord(l=sky.l.to_numpy() * u.deg, b=sky.b.to_numpy() * u.deg, frame="galactic")
    assert to_sky_coord(sky).separation(simulated).mas.max() < 30


def test_nearby_field_velocities_show_solar_motion_and_disc_dispersions():
    stars = catalogue(40_000, 2, g_limit=11, clusters=0).dropna(subset="radial_velocity").query("parallax > 4")
    nearby = SkyCoord(
        ra=stars.ra.to_numpy() * u.deg,
        dec=stars.dec.to_numpy() * u.deg,
        distance=1000 / stars.parallax.to_numpy() * u.pc,
        pm_ra_cosdec=stars.pmra.to_numpy() * u.mas / u.yr,
        pm_dec=stars.pmdec.to_numpy() * u.mas / u.yr,
        radial_velocity=stars.radial_velocity.to_numpy() * u.km / u.s,
    )
    velocity = nearby.galactic.velocity.d_xyz.to_value(u.km / u.s)
    assert np.median(velocity, axis=1) == pytest.approx([-11, -23, -7], abs=2)
    assert stats.iqr(velocity, axis=1, scale="normal") == pytest.approx([34, 22, 17], abs=2)


def test_faint_stars_concentrate_in_plane_and_have_larger_errors(sky):
    assert (sky.b.abs() < 10).mean() > 3 * np.sin(np.radians(10))
    by_magnitude = sky.groupby(pd.cut(sky.phot_g_mean_mag, [12, 15, 17, 19, 20.5, 21]), observed=True)
    assert by_magnitude.parallax_error.median().is_monotonic_increasing
    unsolved = by_magnitude.parallax.apply(lambda values: values.isna().mean())
    assert 0 < unsolved.iloc[0] < 0.03 < 0.2 < unsolved.iloc[-1]
    assert sky[sky.parallax.isna()][["pmra", "pmdec_error", "ruwe", "pmra_pmdec_corr"]].isna().all(axis=None)
    assert 13 < sky.dropna(subset="radial_velocity").phot_g_mean_mag.max() < 14.5


def test_noise_matches_reported_errors_and_correlations():
    point_cluster = Cluster(20_000, 50, 10, 1000, 3, -4, radius_pc=1e-6, dispersion_km_s=0)
    stars = cluster_stars(point_cluster, seed=1, g_limit=20).dropna(subset="parallax")
    z = (stars[["parallax", "pmra", "pmdec"]] - [1, 3, -4]).to_numpy()
    z /= stars[["parallax_error", "pmra_error", "pmdec_error"]].to_numpy()
    correlation = np.tile(np.eye(3), (len(stars), 1, 1))
    for i, j, name in [(0, 1, "parallax_pmra"), (0, 2, "parallax_pmdec"), (1, 2, "pmra_pmdec")]:
        correlation[:, i, j] = correlation[:, j, i] = stars[f"{name}_corr"]
    chi2 = (z * np.linalg.solve(correlation, z[..., None])[..., 0]).sum(axis=1)
    assert stats.kstest(chi2, stats.chi2(3).cdf).pvalue > 0.01


@pytest.mark.parametrize("survey", [SAMPLE, Survey(20_000, 4), Survey(400, 1, Cone(90, 23, 1), clusters=10)])
def test_member_astrometry_matches_true_clusters(survey):
    members, truth = survey.stars().groupby("true_cluster"), survey.true_clusters().set_index("true_cluster")
    assert members.size().to_dict() == truth.n_members.to_dict()
    assert members.parallax.median().to_numpy() == pytest.approx(1000 / truth.distance_pc.to_numpy(), rel=0.02, abs=0.1)
    assert members.pmdec.median().to_numpy() == pytest.approx(truth.pmdec_mas_yr.to_numpy(), abs=0.3)


def test_cluster_colour_increases_with_magnitude():
    stars = sample().query("true_cluster == 1").dropna(subset="bp_rp")
    assert stats.spearmanr(stars.bp_rp, stars.phot_g_mean_mag).statistic > 0.98


def test_cluster_has_requested_radius_and_elongation():
    stars = cluster_stars(Cluster(20_000, 180, 0, 1000, 0, 0, radius_pc=2, elongation=3, position_angle_deg=90), 1)
    east_pc, north_pc = np.radians([stars.ra - 180, stars.dec]) * 1000
    assert np.median(np.hypot(east_pc / 3, north_pc)) == pytest.approx(2, rel=0.06)
    assert east_pc.std() / north_pc.std() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n_stars": 0}, "0 stars"),
        ({"n_stars": 100, "clusters": 50}, "cannot hold 50 clusters"),
        ({"n_stars": 100, "cone": (0, 95, 1)}, "not a cone"),
        ({"n_stars": 100, "g_limit": 40}, "magnitude limit"),
        ({"n_stars": 100, "cone": (0, 0, 1), "clusters": (Cluster(10, 50, 0, 500, 0, 0),)}, "outside the cone"),
    ],
)
def test_invalid_arguments_raise_configuration_error_naming_the_cause(arguments, cause):
    with pytest.raises(ConfigurationError, match=cause):
        catalogue(**arguments)
