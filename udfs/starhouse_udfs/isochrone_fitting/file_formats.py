"""Read isochrone files in the formats that the web forms of PARSEC and MIST produce."""

import gzip
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from starhouse_udfs.errors import InputError
from starhouse_udfs.isochrone_fitting import isochrones
from starhouse_udfs.isochrone_fitting.isochrones import ASYMPTOTIC_GIANT, DWARF, HELIUM_BURNING, RED_GIANT, SUBGIANT

# The names of each column in PARSEC's files, then in MIST's. The first name that a file contains is used.
COLUMN_ALIASES = {
    "metallicity": ("MH", "[Fe/H]_init"),
    "log_age": ("logAge", "log10_isochrone_age_yr"),
    "mass": ("Mini", "initial_mass"),
    "stage": ("label", "EEP"),
    "g": ("Gmag", "G_fSBmag", "Gaia_G_EDR3", "Gaia_G_DR2Rev"),
    "bp": ("G_BPmag", "G_BP_fSBmag", "G_BPftmag", "Gaia_BP_EDR3", "Gaia_BP_DR2Rev"),
    "rp": ("G_RPmag", "G_RP_fSBmag", "Gaia_RP_EDR3", "Gaia_RP_DR2Rev"),
}
# The last PARSEC label, and the last MIST equivalent evolutionary point (EEP), of each phase. MIST does not mark the
# base of the giant branch, which is near EEP 490. Later stages (thermally pulsing giants and remnants) are dropped.
LAST_STAGES = {
    "label": {DWARF: 1, SUBGIANT: 2, RED_GIANT: 3, HELIUM_BURNING: 6, ASYMPTOTIC_GIANT: 7},
    "EEP": {DWARF: 454, SUBGIANT: 490, RED_GIANT: 605, HELIUM_BURNING: 707, ASYMPTOTIC_GIANT: 808},
}
# PARSEC writes a sentinel value of nines for a missing magnitude, so rows at or above this value are dropped.
MAX_VALID_MAG = 50
# Initial mass rises along an isochrone, so a row below this fraction of the previous row's mass starts another one.
RESTART_MASS_FRACTION = 0.5
EXTINCTION_NAME_PATTERN = r"A_?[V0]|E\(B-V\)"
UNSIGNED_NUMBER_PATTERN = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"


def read_grid(path: str) -> isochrones.IsochroneGrid:
    """Read the isochrones at `path`: a file, or a directory of files, since MIST has one file for each metallicity."""
    location = Path(path).expanduser()
    files = sorted(file for file in location.glob("[!.]*") if file.is_file()) if location.is_dir() else [location]
    if not files:
        raise InputError(f"The isochrones directory {path} contains no files; check the path.")
    rows_by_file = {file: _read_rows(file) for file in files}
    _reject_repeated_isochrones(rows_by_file)
    return isochrones.build_grid(pd.concat(rows_by_file.values()))


def _read_rows(file: Path) -> pd.DataFrame:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as stream:
            # Concatenated downloads have headers between their rows, so the whole file is searched.
            _reject_extinction(file, [line.strip("# \t\n") for line in stream if line.lstrip().startswith("#")])
            stream.seek(0)
            # The column names are in a comment, which PARSEC repeats above each isochrone.
            lines = (line.lstrip("#").split() for line in stream)
            column_names = next((tokens for tokens in lines if {"Mini", "initial_mass"} & set(tokens)), None)
            if column_names is None:
                raise ValueError("no line names the column Mini or initial_mass")
            table = pd.read_csv(stream, sep=r"\s+", comment="#", header=None, dtype=float)
        return normalise_columns(table.set_axis(column_names, axis=1))
    except (OSError, EOFError, ValueError) as error:
        raise InputError(
            f"Cannot read isochrones from {file}: {str(error).strip()}; "
            "provide a PARSEC table, or a MIST .iso.cmd file, with Gaia's magnitudes."
        ) from error


def _reject_extinction(file: Path, comments: list[str]) -> None:
    """Raise InputError if `comments` state a nonzero extinction, as `Av = 1.0` or as a value below the label `Av`."""
    header_values = re.findall(
        rf"\b({EXTINCTION_NAME_PATTERN}) *[=:] *({UNSIGNED_NUMBER_PATTERN})", "\n".join(comments), re.IGNORECASE
    )
    for labels, values in pairwise(map(str.split, comments)):
        if len(labels) == len(values):
            header_values += zip(labels, values, strict=True)
    for name, value in header_values:
        if re.fullmatch(
            f"(?:{EXTINCTION_NAME_PATTERN})={UNSIGNED_NUMBER_PATTERN}", f"{name}={value}", re.IGNORECASE
        ) and float(value):
            raise InputError(
                f"The isochrones in {file} already include extinction ({name} = {value} in the header), "
                "which the fit would apply a second time; download them again with Av = 0."
            )


def _reject_repeated_isochrones(rows_by_file: dict[Path, pd.DataFrame]) -> None:
    """Raise InputError if two isochrones, in one file or in several, have the same metallicity and age."""
    files_by_pair: dict[tuple[float, float], list[Path]] = {}
    for file, rows in rows_by_file.items():
        pairs = rows[["metallicity", "log_age"]].round(isochrones.GRID_DECIMALS)
        is_first_row = pairs.ne(pairs.shift()).any(axis=1) | (
            rows["mass"] < RESTART_MASS_FRACTION * rows["mass"].shift()
        )
        for metallicity, log_age in pairs[is_first_row].to_numpy():
            files_by_pair.setdefault((metallicity, log_age), []).append(file)
    for (metallicity, log_age), files in files_by_pair.items():
        if len(files) > 1:
            raise InputError(
                f"There are {len(files)} isochrones of metallicity {metallicity:g} and log age {log_age:g}, in "
                f"{' and '.join(map(str, dict.fromkeys(files)))}; keep one for each metallicity and age, "
                "such as those of one alpha abundance and one rotation rate."
            )


def normalise_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Convert a PARSEC or MIST table to the columns that `build_grid` requires, and drop the unusable rows."""
    if "isochrone_age_yr" in table:  # MIST writes this column for a linear age scale.
        table = table.assign(log10_isochrone_age_yr=np.log10(table["isochrone_age_yr"]))
    selected = {}
    for name, aliases in COLUMN_ALIASES.items():
        selected[name] = next((alias for alias in aliases if alias in table), "")
        if not selected[name]:
            raise ValueError(f"it has none of the columns {', '.join(aliases)}")
    rows = table[list(selected.values())].set_axis(list(selected), axis=1)
    if rows.isna().any(axis=None):
        raise ValueError("a row is truncated")
    rows = rows.assign(phase=np.searchsorted(list(LAST_STAGES[selected["stage"]].values()), rows["stage"]))
    return rows[(rows["phase"] <= ASYMPTOTIC_GIANT) & (rows[["g", "bp", "rp"]].max(axis=1) < MAX_VALID_MAG)]
