"""Derive ICRS positions and proper motions from those in another frame or convention, with astropy."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from starhouse.readers.gaia import definitions, release, units
from starhouse.readers.lazy_import import import_module
from starhouse.readers.source import Source
from starhouse_udfs.errors import InputError

# Keyword arguments of astropy's SkyCoord.
Frame = dict[str, Any]
_ICRS: Frame = {"frame": "icrs"}
# The frames that a column's name implies, and astropy's names for the systems of VOTable and FITS.
_FRAMES_BY_COLUMN = {"l": "galactic", "pml": "galactic", "ecl_lon": "barycentricmeanecliptic"}
_FRAMES_BY_SYSTEM = {"ecl_fk5": "barycentricmeanecliptic", "fk4-no-e": "fk4noeterms", "xy": "icrs"}
_MOTION_ERROR_COLUMNS = ("pmra_error", "pmdec_error", "pmra_pmdec_corr")
# The FITS standard assumes FK4 for an equinox before this year, and FK5 otherwise.
_FIRST_FK5_YEAR = 1984
_EPOCH = re.compile(r"\bep(och)?\W*[BJ]?[\d.]+", re.IGNORECASE)
_EQUINOX = re.compile(r"(ICRS|J2000)|(?i:equinox)\W*([BJ]?\d{4}(?:\.\d+)?)|(B\d{4}|(?<![\d.])(?:1950|1900|1875|1855))")
# astropy's name for a motion without cos(latitude), or a description that says so.
_WITHOUT_COSINE = re.compile(r"^\S+\.pm_(ra|l) |\b(not|no|without|excluding)\b[\w ]{0,25}cos", re.IGNORECASE)


def make_frame(system: str, equinox: str) -> Frame:
    """Return the frame that a header declares, as in `eq_FK4` and `B1950`. Either argument may be empty.

    Catalogues label ICRS positions as FK5 J2000, and some give Gaia's epoch as the equinox. Both mean ICRS.
    """
    year = float(equinox.lstrip("BJbj") or 2000)
    name = system.lower().removeprefix("eq_") or ("fk4" if year < _FIRST_FK5_YEAR else "fk5")
    name = _FRAMES_BY_SYSTEM.get(name, name)
    if name == "fk5" and (year == 2000 or release.find_releases_by_epoch([year])):
        return _ICRS
    has_equinox = equinox and re.search("fk|ecliptic", name)
    return {"frame": name} | ({"equinox": f"{'B' if 'fk4' in name else 'J'}{year}"} if has_equinox else {})


def _find_frame(source: Source, name: str, index: int) -> Frame:
    """Return the frame of the column `name` from its metadata, else its name or description, else the file's header."""
    if index in source.frames and (name not in _FRAMES_BY_COLUMN or source.frames[index] != _ICRS):
        return source.frames[index]
    if name in _FRAMES_BY_COLUMN:
        return {"frame": _FRAMES_BY_COLUMN[name]}
    if match := _EQUINOX.search(_EPOCH.sub("", f"{source.names[index]} {source.descriptions.get(index, '')}")):
        return make_frame("", match[2] or match[3] or "")
    keywords = (r"RADEC?SYS *[=:] *'?(?:eq_)?(ICRS|FK[\w-]+)", r"EQUINOX *[=:] *'?([BJ]?\d{4}(?:\.\d+)?)")
    matches = [re.search(rf"(?im)^[#\\ {{-]*{keyword}", source.comments) for keyword in keywords]
    return make_frame(*(match[1] if match else "" for match in matches))


class IcrsConverter:
    """Derives the columns `derived_names` of `source`. `positions` maps its Gaia column names to indices."""

    def __init__(self, source: Source, positions: dict[str, int]) -> None:
        self._position, self._motion = (
            next((pair for pair in pairs if positions.keys() >= set(pair)), ())
            for pairs in (definitions.POSITION_PAIRS, definitions.MOTION_PAIRS)
        )
        self._motion = self._motion if self._position else ()
        self._position_frame, self._motion_frame = (
            _find_frame(source, pair[0], positions[pair[0]]) if pair else _ICRS
            for pair in (self._position, self._motion)
        )
        longitude_motions = [name for part in self._motion[:1] for name in (part, f"{part}_error") if name in positions]
        self._names_without_cosine = [name for name in longitude_motions if _lacks_cosine(source, positions[name])]
        derived_names = ["ra", "dec"] if self._position_frame["frame"] != "icrs" else []
        derived_names += [name for name in self._names_without_cosine if name in definitions.COLUMNS]
        if self._motion_frame["frame"] != "icrs":
            has_errors = all(f"{name}_error" in positions for name in self._motion)
            derived_names += ["pmra", "pmdec", *(_MOTION_ERROR_COLUMNS if has_errors else ())]
        self.derived_names = list(dict.fromkeys(derived_names))
        if derived_names:
            origins = sorted({frame["frame"] for frame in (self._position_frame, self._motion_frame)} - {"icrs"})
            origins += ["a motion without cos(dec)"] if self._names_without_cosine else []
            source.warnings.append(f"derived {', '.join(self.derived_names)} in ICRS from {' and '.join(origins)}")

    def derive_columns(self, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """Return the columns `derived_names`, given the table's Gaia `columns` in degrees and mas/yr."""
        if not self.derived_names:
            return {}
        values = {name: column.to_numpy(zero_copy_only=False) for name, column in columns.items()}
        longitude, latitude = (values[name] for name in self._position)
        stars = _make_skycoord(longitude, np.where(abs(latitude) <= 90, latitude, np.nan), self._position_frame)
        values["ra"], values["dec"] = (icrs_stars := stars.icrs).ra.deg, icrs_stars.dec.deg
        stars = stars.transform_to(_make_skycoord(0, 0, self._motion_frame).frame, merge_attributes=False)
        values |= {name: values[name] * np.cos(stars.spherical.lat.rad) for name in self._names_without_cosine}
        if self._motion_frame["frame"] != "icrs":
            # The ICRS position angle of the frame's north is the angle between the two pairs of axes.
            north = stars.directional_offset_by(0, import_module("astropy.units").arcsec * 1)
            values |= self._rotate_motions(values, icrs_stars.position_angle(north.icrs).rad)
        return {name: pa.array(values[name], from_pandas=True) for name in self.derived_names}

    def _rotate_motions(self, values: dict[str, NDArray], angle: NDArray) -> dict[str, NDArray]:
        """Return the ICRS motions R v and their errors, from the covariance R C R^T. `angle` is in radians."""
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        pmra, pmdec = np.einsum("ijn,jn->in", rotation, [values[name] for name in self._motion])
        x_error, y_error = (values.get(f"{name}_error", np.nan * angle) for name in self._motion)
        xy = x_error * y_error * np.nan_to_num(values.get("_".join([*self._motion, "corr"]), 0))
        covariance = np.einsum("ijn,jkn,lkn->iln", rotation, [[x_error**2, xy], [xy, y_error**2]], rotation)
        errors = np.sqrt(covariance[[0, 1], [0, 1]])
        error_values = (*errors, covariance[0, 1] / errors.prod(axis=0))
        return {"pmra": pmra, "pmdec": pmdec} | dict(zip(_MOTION_ERROR_COLUMNS, error_values, strict=True))


def _lacks_cosine(source: Source, index: int) -> bool:
    """Return whether column `index` is a motion in longitude that was not multiplied by cos(latitude)."""
    text = f"{source.names[index]} {source.descriptions.get(index, '')}"
    # By convention, a motion in seconds of time per year has no such factor.
    is_time_rate = "cos" not in text.lower() and re.match(r"[\d.e -]*m?s\b", units.get_declared_unit(source, index))
    return bool(is_time_rate or _WITHOUT_COSINE.search(text))


def _make_skycoord(longitude: NDArray | float, latitude: NDArray | float, frame: Frame) -> Any:
    try:
        return import_module("astropy.coordinates").SkyCoord(longitude, latitude, unit="deg", **frame)
    except ValueError:
        raise InputError(f"the coordinate frame {frame['frame']} is not supported; convert to ICRS") from None
