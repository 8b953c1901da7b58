"""Read the star clusters of the Messier, NGC and IC lists from OpenNGC.

OpenNGC is by Mattia Verga, under CC BY-SA 4.0. It is distributed in the package `pyongc`, and is not copied here.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyongc import data as openngc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

CLUSTER_TYPES = ("OCl", "GCl", "Cl+N")  # open, globular, and embedded in a nebula
# The usual spelling of the prefixes that OpenNGC abbreviates.
PREFIXES = {"Mel": "Melotte", "H": "Harvard", "C": "Caldwell"}
SURVEY_PREFIXES = ("ESO", "MWSC")  # of a few clusters that are known by other names, such as Terzan 3
# OpenNGC lists these as duplicates of another NGC number, but Hunt & Reffert (2024) name the clusters by them.
PREFERRED_DUPLICATES = ("NGC 2244", "NGC 2302", "NGC 2527", "NGC 6383", "NGC 7235", "NGC 7296")
ARCMINUTES_PER_DEGREE = 60


def read_common_names() -> pd.DataFrame:
    """Return one row per cluster, with its names, position, angular radius and any astrometry.

    `name` is the Messier number, or else the NGC or IC number. A cluster outside those two lists, such as the Pleiades,
    takes its proper name. `other_names` holds the rest, separated by commas. `has_gaia_motion` is false where the
    proper motion is missing or may predate Gaia, as it does for the open clusters that have no parallax.
    """
    objects = openngc.all()
    # The Messier number of a nebula that has a parallax, such as M16, also denotes its cluster.
    is_messier_nebula = (objects["type"] == "Neb") & (objects["messier"] != "") & objects["parallax"].notna()
    is_cluster = objects["type"].isin(CLUSTER_TYPES) | is_messier_nebula
    clusters = objects[is_cluster & ~objects["name"].str.startswith(SURVEY_PREFIXES)].reset_index(drop=True)
    names = [_list_names(cluster) for _, cluster in clusters.iterrows()]
    return pd.DataFrame(
        {
            "name": [preferred for preferred, *_ in names],
            "other_names": [",".join(others) or None for _, *others in names],
            "ra_deg": np.degrees(clusters["ra"]),
            "dec_deg": np.degrees(clusters["dec"]),
            "radius_deg": clusters["majax"] / 2 / ARCMINUTES_PER_DEGREE,
            "parallax_mas": clusters["parallax"],
            "pmra_mas_yr": clusters["pmra"],
            "pmdec_mas_yr": clusters["pmdec"],
            "has_gaia_motion": clusters["pmra"].notna() & (clusters["parallax"].notna() | (clusters["type"] == "GCl")),
        }
    )


def create_common_names(session: SparkSession) -> DataFrame:
    """Return the rows of `read_common_names`, with null in place of NaN."""
    table = pa.Table.from_pandas(read_common_names(), preserve_index=False)
    return session.createDataFrame(table, from_arrow_schema(table.schema))


def _list_names(cluster: pd.Series) -> list[str]:
    """Return the names of one OpenNGC object, the preferred one first."""
    identifiers = [cluster["name"], *(f"NGC{number}" for number in cluster["ngc"].split(",") if number)]
    numbers = sorted(map(_format_identifier, identifiers), key=lambda number: number not in PREFERRED_DUPLICATES)
    messier = [f"M{int(cluster['messier'])}"] if cluster["messier"] else []
    proper_names = [name for name in cluster["commonnames"].split(",") if name]
    return [*proper_names, *messier, *numbers] if cluster["notngc"] else [*messier, *numbers, *proper_names]


def _format_identifier(identifier: str) -> str:
    """Convert an identifier such as NGC0752 to its usual form, NGC 752."""
    return re.sub(r"^([A-Za-z]+)0*", lambda match: f"{PREFIXES.get(match[1], match[1])} ", identifier)
