"""Queries on VizieR's catalogues of star clusters, which select only the columns that matching uses."""

import re

from starhouse.archives.tap import TapService
from starhouse.readers import column_names
from starhouse.readers.gaia import column_candidates
from starhouse.readers.gaia.definitions import ASTROMETRY_COLUMNS, RADIUS_COLUMNS
from starhouse_udfs.errors import ConfigurationError, InputError

VIZIER_TAP_URL = "https://tapvizier.cds.unistra.fr/TAPVizieR/tap"
CATALOGUES = {
    "hunt2024": "J/A+A/686/A42/clusters",
    "hunt2023": "J/A+A/673/A114/clusters",
    "cantat-gaudin2020": "J/A+A/640/A1/table1",
}
# The normalized names of the columns that hold a cluster's name, type, member count and spreads.
_DESCRIPTIVE_COLUMNS = (
    "name",
    "cluster",
    "ocl",
    "allnames",
    "type",
    "n",
    "nbstars07",
    "nstars",
    "spmra",
    "spmde",
    "splx",
)


def get_table_name(catalogue: str) -> str:
    """Return the quoted ADQL name for `catalogue`, which is a key of CATALOGUES or the name of a VizieR table."""
    table = CATALOGUES.get(catalogue.lower(), catalogue)
    if not re.fullmatch(r"[\w+.-]+(/[\w+.-]+){2,}", table):
        raise ConfigurationError(
            f"{catalogue!r} is not a known catalogue; use {', '.join(CATALOGUES)}, "
            f"or a VizieR table such as {CATALOGUES['hunt2023']}."
        )
    return _quote_identifier(table)


def fetch_required_columns(service: TapService, table: str) -> list[str]:
    """Return the quoted columns to select from `table`. Column names vary by author, so one row is fetched first.

    VizieR's computed columns, such as `_RA_icrs`, start with an underscore. It returns them for `SELECT *`, but may
    reject their names in a query, so the result is ["*"] if the table's only positions are computed.
    """
    table_columns = service.run_query(f"SELECT TOP 1 * FROM {table}").colnames
    candidates = [
        candidate
        for candidate in column_candidates.find_column_candidates(table_columns)
        if candidate.name in (*ASTROMETRY_COLUMNS, *RADIUS_COLUMNS)
    ]
    if not {"ra", "dec"} <= {candidate.name for candidate in candidates}:
        raise InputError(f"{table} has no positions (it has {', '.join(table_columns[:12])}); choose another table.")
    stored_columns = {
        candidate.position: candidate.name for candidate in candidates if table_columns[candidate.position][0] != "_"
    }
    if not {"ra", "dec"} <= set(stored_columns.values()):
        return ["*"]
    return [
        _quote_identifier(name)
        for position, name in enumerate(table_columns)
        if position in stored_columns or column_names.normalize_column_name(name) in _DESCRIPTIVE_COLUMNS
    ]


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
