"""Find the units of an export's astronomical columns. A user's own column has none, whatever its name."""

import re
from collections.abc import Collection, Mapping

from starhouse import ingestion
from starhouse.pipeline import datasets, run_log
from starhouse.readers.gaia.definitions import ID_COLUMNS, MEASUREMENT_COLUMNS
from starhouse.storage.warehouse import Warehouse
from starhouse.writers import provenance

UNITS_BY_SUFFIX = {
    "mas_yr": "mas/yr",
    "km_s": "km/s",
    "arcmin": "arcmin",
    "arcsec": "arcsec",
    "deg": "deg",
    "per_deg2": "deg**-2",
    "rad": "rad",
    "mas": "mas",
    "kpc": "kpc",
    "pc": "pc",
    "mag": "mag",
    "msun": "solMass",
    "gyr": "Gyr",
    "myr": "Myr",
    "year": "yr",
    "yr": "yr",
}
# A unit at the end of a name, or before the suffix of a bound or an error. After `per` it is only a denominator.
_SUFFIX_PATTERN = re.compile(rf"(?<!_per)_({'|'.join(UNITS_BY_SUFFIX)})(?:_low|_high|_error)?$")
# The coordinate frame of each column, under starhouse's names and the Gaia Archive's.
FRAMES = dict.fromkeys(
    ("ra_deg", "dec_deg", "parallax_mas", "pmra_mas_yr", "pmdec_mas_yr", "ra", "dec", "parallax", "pmra", "pmdec"),
    "ICRS",
) | dict.fromkeys(("l_deg", "b_deg"), "galactic")


def find_units(
    warehouse: Warehouse, sql_words: set[str], names: list[str], columns_by_model: Mapping[str, Collection[str]]
) -> dict[str, str]:
    """Return the unit of each astronomical column of a query's result, which is "" if the column has none.

    A column is astronomical if a model that the query names declares it, or if it is one of Gaia's columns in a Gaia
    dataset. Any other column of the datasets behind the query is the user's own. The remaining columns are computed
    ones, which are astronomical if the query reads stars, or if they have the name of some model's column.

    Args:
        warehouse: The warehouse that the query reads.
        sql_words: The result of `extract_sql_words` for the query.
        names: The names of the result's columns.
        columns_by_model: The columns that each dbt model declares.
    """
    studies = sql_words.intersection(warehouse.list_studies())
    runs = filter(None, (run_log.read_last_run(warehouse, study) for study in studies))
    dataset_names = {*provenance.list_raw_datasets(warehouse, sql_words), *(run.dataset for run in runs)}
    manifests = filter(None, (ingestion.read_manifest(warehouse, dataset) for dataset in dataset_names))
    has_stars = any(file.is_gaia for manifest in manifests for file in manifest.files) or any(
        "stars" in warehouse.list_tables(study) for study in studies
    )
    input_names = {
        field["name"].lower() for dataset in dataset_names for field in datasets.read_fields(warehouse, dataset)
    }
    gaia_columns = ID_COLUMNS | MEASUREMENT_COLUMNS if has_stars else {}

    units = {}
    for name in names:
        declaring_models = {model for model, columns in columns_by_model.items() if name in columns}
        # The mart `clusters` names the mean of a feature centre_<column>.
        is_input = not input_names.isdisjoint({name.lower(), name.lower().removeprefix("centre_")})
        if name in input_names and name in gaia_columns:
            units[name] = gaia_columns[name].unit
        elif declaring_models & sql_words or (not is_input and (has_stars or declaring_models)):
            match = _SUFFIX_PATTERN.search(name.lower())
            units[name] = UNITS_BY_SUFFIX[match[1]] if match else ""
    return units
