"""The bundled isochrone grid, and user-supplied files in the formats of PARSEC and MIST."""

import gzip
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from starhouse_udfs.errors import InputError
from starhouse_udfs.isochrone_fitting import file_formats, isochrones
from starhouse_udfs.isochrone_fitting.isochrones import MAIN_SEQUENCE_END, load_bundled_grid
from tests.support.isochrone_files import format_mist_file, format_parsec_file

GRID_PATH = Path(isochrones.__file__).with_name(isochrones.BUNDLED_GRID_FILE)
LOG_AGES = [8.04, 8.52, 9.0]


def test_bundled_grid_matches_its_declared_sha256():
    assert hashlib.sha256(GRID_PATH.read_bytes()).hexdigest() == isochrones.BUNDLED_GRID_SHA256
    assert GRID_PATH.stat().st_size < 3e6


def test_bundled_grid_loads_from_zipped_package(tmp_path):
    archive = shutil.make_archive(str(tmp_path / "udfs"), "zip", GRID_PATH.parents[2], "starhouse_udfs")
    code = (
        f"import sys; sys.path.insert(0, {archive!r}); import {isochrones.__name__} as module; "
        "module.load_bundled_grid(); print(module)"
    )
    assert archive in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_solar_mass_point_of_solar_isochrone_matches_solar_photometry():
    # Casagrande & VandenBerg (2018) give the Sun G = 4.67 and BP-RP = 0.82. Its initial [M/H] in PARSEC is 0.08.
    points = load_bundled_grid().interpolate_isochrone(np.log10(4.6e9), 0.08)
    g, bp, rp = (np.interp(0, points[:, 0], points[:, band]) for band in (1, 2, 3))
    assert g == pytest.approx(4.67, abs=0.12)
    assert bp - rp == pytest.approx(0.82, abs=0.04)


@pytest.mark.parametrize("file_format", ["parsec", "parsec.gz", "mist"])
def test_parsec_and_mist_files_round_trip_to_same_grid(tmp_path, file_format):
    path = tmp_path / file_format
    if file_format == "mist":
        path.mkdir()
        for metallicity in (-0.2, 0.05):
            (path / f"{metallicity}.iso.cmd").write_text(format_mist_file(LOG_AGES, metallicity))
    else:
        content = format_parsec_file(LOG_AGES, [-0.2, 0.05]).replace("\n", "\r\n").encode()
        path.write_bytes(gzip.compress(content) if file_format.endswith("gz") else content)
    grid = file_formats.read_grid(str(path))
    assert (grid.metallicities.tolist(), grid.log_ages.tolist()) == ([-0.2, 0.05], LOG_AGES)
    actual, expected = grid.interpolate_isochrone(8.52, -0.2), load_bundled_grid().interpolate_isochrone(8.52, -0.2)
    np.testing.assert_allclose(actual[[0, MAIN_SEQUENCE_END, -1]], expected[[0, MAIN_SEQUENCE_END, -1]], atol=1e-3)
    np.testing.assert_allclose(actual[:50, 1], np.interp(actual[:50, 0], expected[:, 0], expected[:, 1]), atol=2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ra,dec\n1,2\n", "no line names the column Mini"),
        (format_parsec_file(LOG_AGES, [0]).replace("G_RPmag", "Imag"), "none of the columns G_RPmag"),
        (format_parsec_file(LOG_AGES, [0])[:-50], "a row is truncated"),
        (format_parsec_file(LOG_AGES[:1], [0]), "two ages or more"),
        (format_parsec_file(LOG_AGES, [0]) + format_parsec_file(LOG_AGES[1:], [0.3]), "the same ones"),
    ],
    ids=["other table", "other bands", "truncated", "one age", "ragged"],
)
def test_invalid_isochrone_file_raises_input_error_with_cause(tmp_path, content, message):
    (file := tmp_path / "isochrones.dat").write_text(content)
    with pytest.raises(InputError, match=message):
        file_formats.read_grid(str(file))


EXTINCTION_HEADERS = [
    "# CCM89 extinction: Av =  {}\n",
    "# Attention: photometry includes extinction of Av={}, for Cardelli et al 89 Rv=3.1 extinction curve.\n",
    "#     Av       Rv\n#  {}   3.1000\n",
    "# E(B-V) = {}\n",
]


@pytest.mark.parametrize("header", EXTINCTION_HEADERS)
def test_header_with_nonzero_extinction_is_rejected_and_zero_is_accepted(tmp_path, header):
    file = tmp_path / "isochrones.dat"
    file.write_text(header.format("0.000") + format_mist_file(LOG_AGES, 0))
    assert file_formats.read_grid(str(file)).log_ages.tolist() == LOG_AGES

    file.write_text(format_mist_file(LOG_AGES, 0) + header.format("0.030") + format_mist_file(LOG_AGES, 0.25))
    with pytest.raises(InputError, match=r"isochrones\.dat already include extinction \(\S+ = 0\.030"):
        file_formats.read_grid(str(file))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("toy_mist_av1.iso.cmd", r"extinction \(Av = 1\.000"),
        ("toy_parsec_av1.dat", r"extinction \(Av = 1\.0"),
        ("toy_mist_v25", r"2 isochrones of metallicity 0 and log age 8, in \S+afe_m2\S+ and \S+afe_p0"),
    ],
)
def test_reddened_or_repeated_isochrone_files_are_rejected(shared, name, message):
    with pytest.raises(InputError, match=message):
        file_formats.read_grid(str(shared / "faults/isochrones" / name))


@pytest.mark.parametrize("log_ages", [[8.04, 8.52, 8.52], [8.52, 9.0, 8.52]], ids=["adjacent", "separated"])
def test_age_repeated_within_one_file_is_rejected(tmp_path, log_ages):
    (file := tmp_path / "isochrones.dat").write_text(format_parsec_file(log_ages, [0]))
    with pytest.raises(InputError, match=r"2 isochrones of metallicity 0 and log age 8\.52, in \S+isochrones\.dat;"):
        file_formats.read_grid(str(file))


def test_real_parsec_download_gives_one_grid_node_for_each_isochrone(shared):
    file = shared / "data/isochrones/parsec_12S_260510.dat.gz"
    grid = file_formats.read_grid(str(file))
    assert grid.metallicities.size * grid.log_ages.size == gzip.decompress(file.read_bytes()).count(b"# Zini")
