"""`starhouse fetch` against a mock TAP service and name resolver."""

from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import Table

from starhouse import cli, ingestion
from starhouse.archives.gaia import Cone
from starhouse.config.project import get_project_directory
from starhouse.pipeline.context import RunContext
from starhouse.pipeline.preparation import configure_study
from starhouse.storage.warehouse import Warehouse
from tests.support.search_tools import ingest_file

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

SOURCE_IDS = [2333369596349061888 + 128 * i for i in range(30)]
ERROR_VOTABLE = (
    b'<VOTABLE><RESOURCE><INFO value="ERROR" name="QUERY_STATUS">No table &lt;x&gt;</INFO></RESOURCE></VOTABLE>'
)


@pytest.fixture
def fetch_command(archive, capsys, tmp_path):
    """A function that runs `starhouse fetch` with the mock's URLs, so that no call can reach a real service."""
    archive.table = Table({name: np.linspace(1, 2, 30) for name in [*Cone(0, 0, 1).columns, "unused"]})
    archive.table["source_id"], archive.table["designation"] = SOURCE_IDS, [f"Gaia DR3 {i}" for i in SOURCE_IDS]
    loopback_options = ["--service", archive.url, "--resolver", f"{archive.url}/sesame/"]

    def run_fetch(*arguments, out="out.vot"):
        code = cli.main(
            ["fetch", str(tmp_path / out), *arguments, *loopback_options, "--warehouse", str(tmp_path / "warehouse")]
        )
        return SimpleNamespace(code=code, err=capsys.readouterr().err)

    return run_fetch


@pytest.mark.parametrize("out", ["out.vot", "out.vot.gz"])
def test_cone_by_name_is_saved_completely_and_can_be_ingested(archive, fetch_command, tmp_path, out):
    outcome = fetch_command("--name", "Blanco_1", "--radius", "2.5", "--g-limit", "18", out=out)
    assert outcome.code == 0, outcome.err
    assert archive.queries[1].endswith(
        "FROM gaiadr3.gaia_source WHERE 1 = CONTAINS(POINT('ICRS', ra, dec), CIRCLE('ICRS', 0.853, -29.958, 2.5)) "
        "AND phot_g_mean_mag <= 18.0"
    )
    assert not archive.phases, "jobs are deleted"
    assert (tmp_path / out).read_bytes().startswith(b"\x1f\x8b" if out.endswith("gz") else b"<?xml")
    saved = Table.read(tmp_path / out, format="votable")
    assert saved["source_id"].tolist() == SOURCE_IDS and "unused" not in saved.colnames
    assert (
        ingestion.ingest_files(None, Warehouse.from_location(tmp_path / "w"), [tmp_path / out], "d").manifest.release
        == "DR3"
    )


@pytest.mark.parametrize(
    ("release", "file"),
    [
        ("dr3", "dr3_sample_1000.fits"),
        ("edr3", "ngc2420_edr3.csv"),
        ("dr2", "archive_dr2_binary2.vot"),
        ("tgas", "tgas_source_columns.csv"),
    ],
)
def test_requested_columns_exist_in_a_real_file_of_each_release(shared, release, file):
    table = Table.read(shared / "data/formats" / file, format="votable" if release == "dr2" else None)
    joined = {"ruwe"} if release == "dr2" else set()
    assert set(Cone(0, 0, 1, release).columns) - {name.lower() for name in table.colnames} == joined


def test_dr4_query_selects_columns_of_a_real_extract(shared):
    extract = Table.read(shared / "data/dr4/beta_pic_dr4.csv")
    assert set(Cone(0, 0, 1, "dr4").columns) - set(extract.colnames) == {"designation", "ref_epoch"}


@pytest.mark.parametrize("step", ["run", "poll", "count", "download"])
def test_transient_errors_are_retried(archive, fetch_command, tmp_path, step):
    archive.injected_errors = {"submit": [(503,)], step: [(502,), (503,), "truncate", (504,)]}
    archive.transient_phases = ["PENDING", "HELD", "QUEUED", "SUSPENDED", "UNKNOWN", "EXECUTING"]
    outcome = fetch_command("--at", "0.8", "-30")
    assert outcome.code == 0, outcome.err
    assert Table.read(tmp_path / "out.vot")["source_id"].tolist() == SOURCE_IDS
    assert len(archive.queries) == 2 and not (
        archive.injected_errors[step] or archive.transient_phases or archive.phases
    )


def test_dr4_cone_is_fetched_with_its_parallax_bias(archive, fetch_command, tmp_path):
    archive.table["tentative_parallax_bias"] = -0.056
    archive.table["designation"] = [f"Gaia DR4 {i}" for i in SOURCE_IDS]
    assert fetch_command("--at", "0.8", "-30", "--release", "DR4").code == 0
    assert "FROM gaiadr4.gaia_source" in archive.queries[1]
    rows = ingest_file(Warehouse.from_location(tmp_path / "w"), tmp_path / "out.vot", "d")
    assert rows[["_release", "tentative_parallax_bias"]].to_numpy().tolist() == [["DR4", -0.056]] * 30


@pytest.mark.parametrize("stored_positions", [{}, {"RA_ICRS": [0.85], "DE_ICRS": [-29.96]}])
def test_catalogue_with_computed_positions_is_fetched_without_naming_them(
    archive, fetch_command, tmp_path, stored_positions
):
    computed_positions = {"_RA_icrs": [0.85], "_DE_icrs": [-29.96]}
    archive.table = Table({"Cluster": ["Blanco_1"], "plx": [4.2]} | stored_positions | computed_positions)
    outcome = fetch_command("--catalogue", "cantat-gaudin2020")
    assert outcome.code == 0, outcome.err
    assert archive.queries[-1].startswith("SELECT *") == (not stored_positions)
    rows = ingest_file(Warehouse.from_location(tmp_path / "w"), tmp_path / "out.vot", "d")
    assert rows[["Cluster", "ra", "dec", "parallax"]].to_numpy().tolist() == [["Blanco_1", 0.85, -29.96, 4.2]]


@pytest.mark.parametrize("options", [[], ["--max-rows", "9000000"]])
def test_cone_above_archive_row_limit_is_rejected_before_download(
    archive, fetch_command, monkeypatch, tmp_path, options
):
    monkeypatch.setattr("starhouse.cli.commands.fetch.GAIA_TAP_URL", archive.url)
    archive.reported_row_count = 3_000_001
    outcome = fetch_command("--at", "0.8", "-30", *options)
    assert outcome.code == 1 and "returns at most 3,000,000" in outcome.err
    assert "smaller cones" in outcome.err and "--max-rows" not in outcome.err
    assert len(archive.queries) == 1 and not list(tmp_path.iterdir())


def test_catalogue_query_selects_only_the_required_columns(archive, fetch_command, tmp_path):
    columns = {"Cluster": ["Blanco_1"], "RA_ICRS": [0.85], "DE_ICRS": [-29.96], "pmRA*": [18.7], "pmDE": [2.6]}
    archive.table = Table(columns | {"plx": [4.2], "r50": [0.7], "AVNN": [0.01]})
    assert fetch_command("--catalogue", "cantat-gaudin2020").code == 0
    assert archive.queries[-1] == (
        'SELECT "Cluster", "RA_ICRS", "DE_ICRS", "pmRA*", "pmDE", "plx", "r50" FROM "J/A+A/640/A1/table1"'
    )
    assert Table.read(tmp_path / "out.vot")["plx"][0] == 4.2


@pytest.mark.parametrize(("catalogue", "expected"), [("hunt2024", "fetched_catalogue"), ("J/AJ/1/2/table1", None)])
def test_only_a_full_catalogue_becomes_the_default_of_later_runs(archive, fetch_command, tmp_path, catalogue, expected):
    archive.table = Table({"Name": ["Blanco_1"], "RA_ICRS": [0.85], "DE_ICRS": [-29.96], "s_pmRA": [0.4]})
    assert fetch_command("--catalogue", catalogue).code == 0
    assert '"s_pmRA"' in archive.queries[-1]
    context = RunContext(Warehouse.from_location(tmp_path / "warehouse"))
    for overrides, expected_catalogue in (({}, expected), ({"catalogue": "other"}, "other")):
        study = configure_study(context, get_project_directory(), {"study": "sample"} | overrides, None, None)
        assert study.dbt_vars["catalogue"] == expected_catalogue


@pytest.mark.parametrize(
    ("service_state", "arguments", "expected_error"),
    [
        ({"row_limit": 20}, [], "sent 20 of 30 rows"),
        ({"transform_response": lambda body: body[:-200]}, [], "truncated or corrupt"),
        ({"transform_response": lambda body: b"<html>Service down</html>"}, [], "web page"),
        ({"final_phase": "ERROR"}, [], "Unknown column"),
        ({"final_phase": "ABORTED"}, [], "aborted the job (Unknown column)"),
        ({"final_phase": "ABORTED", "error_summary": ""}, [], "aborted the job (Over the time limit)"),
        ({"final_phase": "ARCHIVED"}, [], "archived the job"),
        ({"injected_errors": {"download": [(503, b"Down for the night")] * 6}}, [], "503: Down for the night"),
        ({"injected_errors": {"poll": ["truncate"] * 6}}, [], "No complete response"),
        ({"injected_errors": {"submit": [(400, ERROR_VOTABLE)]}}, [], "rejected the query (400: No table <x>)"),
        (
            {"injected_errors": {"run": [(400, b"<html><head><title>t</title></head><p>Over quota</p>")]}},
            [],
            "400: Over quota",
        ),
        ({"final_phase": "EXECUTING"}, ["--wait", "0.005"], "raise --wait"),
        ({"table": Table()}, [], "matches no rows"),
        ({}, ["--max-rows", "29"], "matches 30 rows"),
        ({}, ["--radius", "-1"], "radius"),
    ],
)
def test_failed_or_incomplete_fetch_reports_the_cause_and_saves_nothing(
    archive, fetch_command, tmp_path, service_state, arguments, expected_error
):
    vars(archive).update(service_state)
    outcome = fetch_command("--at", "0.8", "-30", *arguments)
    assert outcome.code == 1 and expected_error in outcome.err.splitlines()[-1]
    assert not list(tmp_path.iterdir()) and not archive.phases


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["--name", "Nowhere"], "does not know"),
        (["--at", "10", "95"], "not on the sky"),
        (["--catalogue", 'a/b/c" x'], "not a known catalogue"),
    ],
)
def test_invalid_argument_sends_no_query(archive, fetch_command, arguments, expected_error):
    assert expected_error in fetch_command(*arguments).err
    assert not archive.queries
