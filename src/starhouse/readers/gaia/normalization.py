"""Convert a file's Gaia columns to the Gaia Archive's representation: exact ids, doubles and standard units."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import type_conversion
from starhouse.readers.gaia import angles, column_mapping, definitions, ids, release, units
from starhouse.readers.gaia.coordinates import IcrsConverter
from starhouse.readers.gaia.sentinel_values import SentinelDetector
from starhouse.readers.source import Chunk, Source
from starhouse_udfs.errors import InputError

_NON_NUMERIC_COLUMNS = definitions.ID_COLUMNS | definitions.STRING_COLUMNS
# The components of an ecliptic SkyCoord. Without a declared frame, these names may be geographic.
_ECLIPTIC_COMPONENTS = {"lon": "ecl_lon", "lat": "ecl_lat", "pm_lon_coslat": "pml", "pm_lon": "pml", "pm_lat": "pmb"}


class GaiaColumnConverter:
    """Finds the Gaia columns of `source` from its names, `first_chunk` and `column_overrides`, and converts its chunks.

    `names` lists the columns that `convert_chunk` returns, and is empty for a non-astronomical table, in which `Source`
    or `dec` has another meaning. `positions` has the index of the file's column for those that replace one.
    """

    def __init__(self, source: Source, first_chunk: Chunk, column_overrides: dict[str, str]) -> None:
        self._source = source
        self._inputs = inputs = _find_gaia_columns(source, first_chunk, column_overrides)
        self._icrs_converter = IcrsConverter(source, inputs)
        derived_names = self._icrs_converter.derived_names
        self.positions = {n: i for n, i in inputs.items() if n in definitions.COLUMNS and n not in derived_names}
        self.names = [*self.positions, *derived_names, *["source_id"] * ("designation" in inputs)]
        self.sentinel_detector = SentinelDetector(is_star_table=bool(inputs.keys() & {"source_id", "parallax", "pmra"}))
        self._unit_factors = {name: self._get_unit_factor(name) for name in inputs if name not in _NON_NUMERIC_COLUMNS}
        source.types |= {i: pa.float64() for name, i in self.positions.items() if name in self._unit_factors}
        self._right_ascension_unit: str | None = None
        self._releases: set[str] = set()
        self._epochs: set[float] = set()
        self._ids_are_rounded: bool | None = None

    def _add_warning(self, message: str | None) -> None:
        if message and message not in self._source.warnings:
            self._source.warnings.append(message)

    def _get_unit_factor(self, name: str) -> float:
        original_name, unit = self._source.names[self._inputs[name]], definitions.INPUT_COLUMNS[name].unit
        declared_unit = units.get_declared_unit(self._source, self._inputs[name])
        if not declared_unit or unit in ("", "mag") or re.search(":|[hd]ms", declared_unit):
            return 1.0
        try:
            factor = units.get_conversion_factor(declared_unit, unit, name in ("ra", "pmra", "pmra_error"))
        except ValueError:
            raise InputError(
                f"column {original_name} is in {declared_unit}, which cannot be converted to {unit}; "
                f"correct its unit or, if it is something else, exclude it with --column {name}="
            ) from None
        if factor is None:
            self._add_warning(f"the unit {declared_unit!r} of {original_name} is unknown, so {unit} was assumed")
        elif factor != 1:
            self._add_warning(f"{original_name} was converted from {declared_unit} to {unit}")
        return factor or 1.0

    def convert_chunk(self, chunk: Chunk, errors_by_row: dict[int, str]) -> dict[str, pa.Array]:
        """Return the Gaia columns of `chunk` by name, and add a reason to `errors_by_row` for each unparsable row."""
        inputs = {name: _get_column(chunk, i) for name, i in self._inputs.items()}
        columns = {name: self._parse_measurement(name, inputs[name], errors_by_row) for name in self._unit_factors}
        columns = self.sentinel_detector.mask_measurements(columns, self._unit_factors)
        columns |= {n: pc.multiply(columns[n], factor) for n, factor in self._unit_factors.items() if factor != 1}
        columns |= self._icrs_converter.derive_columns(columns)
        if "ref_epoch" in columns:
            self._epochs.update(pc.unique(columns["ref_epoch"]).to_pylist())
            release.check_epochs(self._epochs, has_ids="source_id" in inputs)
        for name in inputs.keys() & {"designation", *definitions.STRING_COLUMNS}:
            columns[name] = ids.cast_to_strings(inputs[name])
        if "source_id" in self.names:
            id_name = "source_id" if "source_id" in inputs else "designation"
            self._releases |= release.parse_designation_releases(columns.get("designation", inputs[id_name]))
            release.check_single_release(self._releases)
            source_ids = self._recover_source_ids(id_name, inputs, chunk, errors_by_row)
            columns["source_id"] = self.sentinel_detector.mask_ids(source_ids)
        return {name: columns[name] for name in self.names}

    def _parse_measurement(self, name: str, column: pa.Array, errors_by_row: dict[int, str]) -> pa.Array:
        """Return `column` as doubles, in the unit that the file declares."""
        if column.type != pa.string():
            return column.cast(pa.float64(), safe=False)
        strings = type_conversion.normalize_numeric_strings(column)
        numbers = type_conversion.parse_doubles(strings, self._source.decimal_mark)
        if name in definitions.POSITION_COLUMNS and type_conversion.try_cast_column(strings, pa.float64()) is None:
            degrees = angles.parse_angles(strings, self._get_right_ascension_unit(strings) if name == "ra" else "deg")
            numbers = pc.coalesce(pc.divide(degrees, self._unit_factors[name]), numbers)
        original_name = self._source.names[self._inputs[name]]
        type_conversion.record_parse_errors(strings, numbers, original_name, "a number", errors_by_row)
        return numbers

    def _get_right_ascension_unit(self, strings: pa.Array) -> str:
        """Return the unit of a right ascension such as `12:45:37`. The first chunk decides for the whole table."""
        is_in_degrees = re.match(r'"?d|°', units.get_declared_unit(self._source, self._inputs["ra"]), re.IGNORECASE)
        if not self._right_ascension_unit:
            self._right_ascension_unit = "deg" if is_in_degrees else angles.infer_right_ascension_unit(strings)
        return self._right_ascension_unit

    def _recover_source_ids(
        self, id_name: str, inputs: dict[str, pa.Array], chunk: Chunk, errors_by_row: dict[int, str]
    ) -> pa.Array:
        """Return exact ids, from the designations where the column `id_name` is rounded, or else raise InputError."""
        column, original_name = inputs[id_name], self._source.names[self._inputs[id_name]]
        exact_ids = ids.parse_exact_ids(column)
        if self._ids_are_rounded is None:
            self._ids_are_rounded = definitions.SIMULATED not in self._releases and ids.has_rounded_ids(exact_ids)
        if self._ids_are_rounded:
            exact_ids = pa.nulls(len(exact_ids), pa.int64())
        if not exact_ids.null_count:
            return exact_ids
        approximate_ids = ids.parse_approximate_ids(column, self._source.decimal_mark)
        rounded_ids = type_conversion.keep_where(approximate_ids, exact_ids.is_null())
        if id_name != "designation" and "designation" in inputs:
            exact_ids = pc.coalesce(exact_ids, ids.recover_ids(rounded_ids, inputs["designation"]))
        if (
            row := pc.index(pc.and_(exact_ids.is_null(), pc.greater(rounded_ids, ids.MIN_ROUNDED_ID)), True).as_py()
        ) >= 0:
            raise InputError(
                f"{original_name} was rounded to floating point, which changes its last digits "
                f"({column[row].as_py()} in {self._source.row_label} {chunk.lines[row]}), and no designation "
                "recovers it; export the file again with ids as text or 64-bit integers, or delete or rename that "
                "column to load the stars without ids"
            )
        if pc.and_(rounded_ids.is_valid(), exact_ids.is_valid()).true_count:
            self._add_warning(
                f"{original_name} was rounded to floating point, so the ids were recovered from the designations"
            )
        type_conversion.record_parse_errors(
            ids.cast_to_strings(column), exact_ids, original_name, "an id", errors_by_row
        )
        return exact_ids

    def find_possible_releases(self, columns: dict[str, pa.Array]) -> set[str]:
        """Return the releases that the table may be, given its first converted `columns`. Empty means unknown."""
        releases, warning = (
            (self._releases, None) if self._releases else release.infer_releases(self._source, self._inputs, columns)
        )
        self._add_warning(warning)
        if releases == {"DR4"} and "parallax" in columns and not release.has_parallax_bias(columns):
            self._add_warning(
                "the file is DR4 but has no tentative_parallax_bias, so cluster distances use a typical bias and wider "
                "errors; export it with that column, or set parallax_zero_point=0 if its parallaxes are corrected"
            )
        return releases


def _get_column(chunk: Chunk, index: int) -> pa.Array:
    """Return a column of `chunk`. A decimal becomes a string, since Arrow's cast from decimal to double is inexact."""
    column = type_conversion.cast_to_raw_type(chunk.columns[index])
    return column.cast(pa.string()) if pa.types.is_decimal(column.type) else column


def _has_numbers(name: str, column: pa.Array, decimal_mark: str) -> bool:
    """Return whether the strings in `column` are all null, or include a number or, for a position, an angle."""
    strings = type_conversion.normalize_numeric_strings(column).drop_null()
    has_numbers = not len(strings) or type_conversion.parse_doubles(strings, decimal_mark).null_count < len(strings)
    return has_numbers or (name in definitions.POSITION_COLUMNS and not angles.parse_angles(strings, "deg").null_count)


def _find_gaia_columns(source: Source, first_chunk: Chunk, column_overrides: dict[str, str]) -> dict[str, int]:
    """Return the column index for each name in INPUT_COLUMNS, checked against the values in `first_chunk`."""
    names = list(source.names)
    for i, frame in source.frames.items():
        prefix, dot, component = names[i].rpartition(".")
        if "ecliptic" in frame["frame"]:
            names[i] = prefix + dot + _ECLIPTIC_COMPONENTS.get(component, component)
        # After some transformations, a SkyCoord without distances has a meaningless radial velocity in 1/s.
        if source.units[i] == "1 / s":
            names[i] = ""
    positions, warning = column_mapping.map_columns(
        names, column_overrides, lambda i, j: first_chunk.columns[i].equals(first_chunk.columns[j])
    )
    for name in positions.keys() - definitions.ASTROMETRY_COLUMNS - _NON_NUMERIC_COLUMNS.keys():
        # A column with no numbers, such as an `Epoch` of "J2016", is not a Gaia measurement.
        column = _get_column(first_chunk, positions[name])
        if column.type == pa.string() and not _has_numbers(name, column, source.decimal_mark):
            del positions[name]
    has_large_ids = has_gaia_ids = False
    for name in [name for name in definitions.ID_COLUMNS if name in positions]:
        column = _get_column(first_chunk, positions[name])
        if (max_id := ids.find_max_id(column, source.decimal_mark)) is None:
            del positions[name]
            continue
        has_large_ids |= max_id >= ids.MIN_UNAMBIGUOUS_ID
        has_gaia_ids |= ids.are_gaia_ids(column, max_id, source.names[positions[name]])
        if name == "designation" and max_id < ids.MIN_GAIA_ID and not ids.has_designations(column):
            # Small plain integers are not designations, so they are used as ids if there is no id column.
            positions.setdefault("source_id", positions.pop(name))
    if has_large_ids or has_gaia_ids:
        # The rows are stars rather than clusters, so a radius column is not a cluster radius.
        positions = {name: i for name, i in positions.items() if name not in definitions.RADIUS_COLUMNS}
    if "pmra" in positions or not positions.keys() >= {"pml", "pmb"}:
        positions = {name: i for name, i in positions.items() if name in definitions.COLUMNS}
    if "radial_velocity" not in positions and "dr2_radial_velocity" in positions:
        positions.pop("radial_velocity_error", None)
        positions = {definitions.EDR3_VELOCITY_COLUMNS.get(name, name): i for name, i in positions.items()}
    has_position = any(positions.keys() >= set(pair) for pair in definitions.POSITION_PAIRS)
    solution_count = len(positions.keys() & {"parallax", "pmra", "pmdec", "pml", "pmb"})
    has_solution = solution_count + (has_large_ids or has_position) > 1
    if not (has_gaia_ids or has_solution or positions.keys() >= {"ra", "dec"}):
        return {}
    source.warnings += [warning] if warning else []
    return positions
