"""Unmodified real files, compared with the values that astropy reads."""

import numpy as np
import pytest
from astropy.table import Table
from deltalake import DeltaTable

from starhouse import ingestion
from starhouse_udfs.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

CSV_OPTIONS = {"format": "ascii.csv"}
VOTABLE_OPTIONS = {"format": "votable", "use_names_over_ids": True}
NULL_OPTIONS = {"fill_values": [("", "0"), ("--", "0"), ("nan", "0"), ("NA", "0")]}


def make_vizier_options(separator):
    fill_values = [(" " * width, "0") for width in range(30)]
    return {"format": "ascii.tab", "comment": "#", "delimiter": separator, "data_start": 3, "fill_values": fill_values}


# The expected release and the `Table.read` options for each file.
FILES = {
    "formats/archive_dr2_binary2.vot": ("DR2", VOTABLE_OPTIONS),
    "formats/archive_dr3_query.ecsv": ("DR3", {}),
    "formats/archive_dr3_tabledata.vot": ("DR3", VOTABLE_OPTIONS),
    "formats/berkeley29_edr3_vizier_names.dat": ("EDR3", {"format": "ascii.basic"}),
    "formats/blanco1_dr2.csv": (None, CSV_OPTIONS),
    "formats/dr2_rv.fits": ("DR2", {}),
    "formats/dr3_sample_1000.fits": ("DR3", {}),
    "formats/hyades_shell_dr2.csv": (None, CSV_OPTIONS),
    "formats/hyades_shell_tgas.csv": (None, CSV_OPTIONS),
    "formats/ngc2420_edr3.csv": ("EDR3", CSV_OPTIONS),
    "formats/ngc7419_edr3_vizier_names.csv": ("EDR3", CSV_OPTIONS),
    "formats/pleiades_dr3_top50000.fits": (None, {}),
    "formats/rho_oph_dr2_binary2.vot": ("DR2", {}),
    "formats/spreadsheet_float_ids_semicolon.csv": ("DR2", CSV_OPTIONS | NULL_OPTIONS | {"delimiter": ";"}),
    "formats/tgas_source_columns.csv": ("DR1", CSV_OPTIONS),
    "formats/vizier_cg2018_praesepe.tsv": ("DR2", make_vizier_options("\t")),
    "formats/vizier_names_dr3_fake_ids.csv": ("DR3", CSV_OPTIONS),
    "catalogues/alfonso2023_praesepe_dr3.tsv": ("DR3", make_vizier_options(";")),
    "catalogues/babusiaux2018_tableA1a_nearby.tsv": ("DR2", make_vizier_options("|")),
    "catalogues/canovas2019_rho_oph_control.vot": ("DR2", VOTABLE_OPTIONS),
    "catalogues/catalogue_cantat_gaudin2020.csv": (None, CSV_OPTIONS | NULL_OPTIONS),
    "catalogues/catalogue_hunt_reffert2023.csv": (None, CSV_OPTIONS | NULL_OPTIONS),
    "catalogues/thesis_evidence_tycho2.csv": (None, CSV_OPTIONS),
}
FLOAT_ID_FILES = ["formats/praesepe_dr2.xlsx", "formats/tgas_hyades_pandas_float_ids.csv"]


def to_python_values(column):
    """Return `column` as a list of Python values, with None for each of astropy's representations of null."""
    values = []
    for value in np.ma.asarray(column).tolist():
        value = value.decode() if isinstance(value, bytes) else value
        if isinstance(value, str):
            value = value.strip().removeprefix("b'").removesuffix("'") or None
            value = {"true": True, "false": False}.get(str(value).lower(), value)
        values.append(None if value != value else value)
    return values


def test_every_file_in_the_formats_directory_has_a_test_case(shared):
    assert {f"formats/{file.name}" for file in (shared / "data/formats").iterdir()} <= {*FILES, *FLOAT_ID_FILES}


@pytest.mark.parametrize("name", FILES)
def test_real_file_loads_with_the_same_values_as_astropy(shared, dataset, name):
    release, options = FILES[name]
    summary = dataset.load_files(shared / "data" / name)
    expected = Table.read(shared / "data" / name, **options)
    actual = DeltaTable(dataset.path).to_pyarrow_table().sort_by("_row")

    assert (summary.malformed_row_count, summary.manifest.release, len(actual)) == (0, release, len(expected))
    # The stored columns are in file order. An id that was derived from a designation comes last.
    stored_names = list(ingestion.read_manifest(dataset.warehouse, "d").columns)
    for column, expected_values in zip(stored_names, expected.itercols(), strict=False):
        if column == "source_id" and "float_ids" in name:
            expected_values = [int(text.split()[-1]) for text in expected["designation"]]
        actual_values = actual[column].to_pylist()
        if getattr(expected_values, "dtype", None) == np.float32:
            actual_values = [value and float(np.float32(value)) for value in actual_values]
        assert actual_values == to_python_values(expected_values), column
    assert len(stored_names) >= len(expected.columns)


@pytest.mark.parametrize("name", FLOAT_ID_FILES)
def test_rounded_ids_without_designations_are_rejected(shared, dataset, name):
    with pytest.raises(InputError, match=r"source_id was rounded to floating point.*delete or rename"):
        dataset.load_files(shared / "data" / name)
    assert ingestion.read_manifest(dataset.warehouse, "d") is None


def test_workbook_without_its_id_column_loads_zero_velocities_as_null(shared, tmp_path, reader):
    import openpyxl

    workbook = openpyxl.load_workbook(shared / "data/formats/praesepe_dr2.xlsx")
    velocities = [row[13] for row in workbook.active.iter_rows(min_row=2, values_only=True)]
    workbook.active.delete_cols(2)
    workbook.save(tmp_path / "praesepe.xlsx")
    assert reader(tmp_path / "praesepe.xlsx")["radial_velocity"] == pytest.approx([v or None for v in velocities])


def test_real_fields_load_with_no_null_ids(shared, reader):
    for path in (shared / "data/fields").iterdir():
        assert None not in reader(path)["source_id"]
