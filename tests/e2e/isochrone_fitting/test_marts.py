"""The isochrone fit and phase-space fields of the marts, on the shared build of the sample."""

import shutil

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from starhouse.errors import StarhouseError
from starhouse.simulation import SAMPLE
from starhouse.storage.warehouse import Warehouse
from tests.support.isochrone_files import format_parsec_file

PHASE_SPACE_COLUMNS = [*(f"galactic_{axis}{{}}_pc" for axis in "xyz"), *(f"{axis}{{}}_km_s" for axis in "uvw")]
MEASURED_COLUMNS = ["distance{}_pc", "pmra{}_mas_yr", "pmdec{}_mas_yr", "radial_velocity{}_km_s"]


def select_columns(rows, name_templates, infix=""):
    return rows[[name.format(infix) for name in name_templates]].to_numpy(float)


def compute_phase_space_with_astropy(rows, measured):
    distance, pmra, pmdec, radial_velocity = measured.T
    coordinates = SkyCoord(
        ra=rows["ra_deg"].to_numpy() * u.deg,
        dec=rows["dec_deg"].to_numpy() * u.deg,
        distance=distance * u.pc,
        pm_ra_cosdec=pmra * u.mas / u.yr,
        pm_dec=pmdec * u.mas / u.yr,
        radial_velocity=radial_velocity * u.km / u.s,
    ).galactic
    return np.r_[coordinates.cartesian.xyz.to_value(u.pc), coordinates.velocity.d_xyz.to_value(u.km / u.s)].T


@pytest.mark.parametrize("mart", ["star_clusters", "star_cluster_members"])
def test_galactic_positions_velocities_and_their_errors_match_astropy(sample, mart):
    rows = sample.read_table(mart).dropna(subset=["radial_velocity_km_s", "distance_pc"])
    assert len(rows) >= 5
    measured, errors = select_columns(rows, MEASURED_COLUMNS), select_columns(rows, MEASURED_COLUMNS, "_error")
    expected = compute_phase_space_with_astropy(rows, measured)
    np.testing.assert_allclose(select_columns(rows, PHASE_SPACE_COLUMNS), expected, atol=1e-3)

    # Each result is linear in each measurement, so a finite difference propagates each error exactly.
    effects = np.array(
        [compute_phase_space_with_astropy(rows, measured + errors * step) - expected for step in np.eye(4)]
    )
    variance = (effects**2).sum(axis=0)
    if mart == "star_cluster_members":
        # Distance decreases with parallax, so the correlations with parallax change sign.
        for name, first_index, second_index, sign in (
            ("parallax_pmra", 0, 1, -1),
            ("parallax_pmdec", 0, 2, -1),
            ("pmra_pmdec", 1, 2, 1),
        ):
            variance += 2 * sign * rows[[f"{name}_corr"]].to_numpy() * effects[first_index] * effects[second_index]
    else:
        angular_variance = np.radians(rows[["centre_error_deg"]].to_numpy()) ** 2
        variance[:, :3] += angular_variance * (measured[:, :1] ** 2 - expected[:, :3] ** 2)
    np.testing.assert_allclose(
        select_columns(rows, PHASE_SPACE_COLUMNS, "_error"), np.sqrt(variance), rtol=1e-4, atol=1e-5
    )


def test_sample_clusters_match_true_ages_extinctions_distances_and_masses(sample):
    clusters = sample.read_table("star_clusters").sort_values("distance_pc")
    truth = SAMPLE.true_clusters().sort_values("distance_pc")
    np.testing.assert_allclose(clusters["log_age"], np.log10(truth["age_myr"]) + 6, atol=0.2)
    np.testing.assert_allclose(clusters["extinction_v_mag"], truth["extinction_mag"], atol=0.1)
    np.testing.assert_allclose(clusters["distance_pc"], truth["distance_pc"], rtol=0.02)
    np.testing.assert_allclose(clusters["mass_msun"], truth["mass_msun"], rtol=0.3)
    np.testing.assert_allclose(clusters["distance_pc"], 10 ** (1 + clusters["distance_modulus_mag"] / 5))
    np.testing.assert_allclose(clusters["parallax_distance_pc"], 1000 / clusters["parallax_mas"])
    np.testing.assert_allclose(
        clusters["half_radius_pc"], np.radians(clusters["half_radius_deg"]) * clusters["distance_pc"]
    )
    assert set(clusters["object_type"]) == {"open cluster"}
    assert clusters["is_bound"].all() and (clusters["sequence_probability"] > 0.9).all()


def test_probable_members_get_masses_and_are_rarely_flagged(sample):
    members = sample.read_table("star_cluster_members").query("probability > 0.9")
    assert members["mass_msun"].between(0.08, 10).mean() > 0.97
    assert members["is_off_sequence"].isna().tolist() == members["bp_rp_mag"].isna().tolist()
    assert members["is_off_velocity"].isna().tolist() == members["radial_velocity_km_s"].isna().tolist()
    assert members["is_off_sequence"].mean() < 0.02 and members["is_off_velocity"].mean() < 0.02


def test_custom_isochrone_file_is_used_and_changed_content_triggers_refit(dbt, sample, tmp_path):
    shutil.copytree(sample.warehouse.root, tmp_path / "warehouse")
    warehouse, file = Warehouse.from_location(tmp_path / "warehouse"), tmp_path / "parsec.dat"

    def fit_with_log_ages(log_ages):
        file.write_text(format_parsec_file(log_ages, [0.0]))
        study = dbt(warehouse, "run", "-s", "int_populations__fits", study=sample.name, isochrones=str(file))
        return study.read_table("int_populations__fits")

    full_range_fits = fit_with_log_ages(np.arange(7, 9.7, 0.1))
    assert full_range_fits["flag"].isna().all() and set(full_range_fits["metallicity_dex"]) == {0}
    # The sample's two oldest clusters are 700 and 1,800 Myr old, beyond this grid.
    assert fit_with_log_ages(np.arange(7, 8.65, 0.1))["flag"].tolist().count("off_grid") == 2


def test_cluster_priors_constrain_matching_fits_and_unmatched_names_are_reported(starhouse, dbt, sample, tmp_path):
    shutil.copytree(sample.warehouse.root, tmp_path / "warehouse")
    warehouse, file = Warehouse.from_location(tmp_path / "warehouse"), tmp_path / "priors.csv"
    clusters = sample.read_table("star_clusters").set_index("cluster_id").sort_index()
    first, second, third = (clusters.iloc[index] for index in range(3))

    def fit_with_priors(dataset, *rows):
        file.write_text("\n".join(["Cluster,[FeH],e_[FeH],distance_pc,distance_error_pc", *rows, ""]))
        assert starhouse("load", file, "--dataset", dataset, "--warehouse", warehouse.root).code == 0
        models = "int_populations__priors", "int_populations__fits", "prior_matches"
        return dbt(warehouse, "run", "-s", *models, study=sample.name, cluster_priors=dataset)

    study = fit_with_priors(
        "priors",
        f"{first['name'].upper().replace(' ', '_')},-0.1,0.01,,",
        f"{second['name']},,,{3 * second['distance_pc']},{0.3 * second['distance_pc']}",
        "Nobody's 1,0.1,,,",
    )
    matches = study.read_table("prior_matches").set_index("prior_name")
    assert matches.index[matches["cluster_id"].isna()].tolist() == ["Nobody's 1"]
    assert matches.loc[second["name"], "known_distance_modulus_error_mag"] == pytest.approx(0.217, abs=0.001)
    fits = study.read_table("int_populations__fits").set_index("cluster_id")
    assert fits.loc[first.name, ["metallicity_low_dex", "metallicity_high_dex"]].tolist() == pytest.approx(
        [-0.11, -0.09], abs=0.005
    )
    assert fits.loc[second.name, "suspect_fit_reason"] == "prior"
    assert fits.loc[third.name, "log_age"] == third["log_age"]

    with pytest.raises(StarhouseError, match="metallicity_dex of M 67 is solar"):
        fit_with_priors("invalid_priors", "M 67,solar,,,")
