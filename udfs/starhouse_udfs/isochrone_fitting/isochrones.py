"""A grid of isochrones, resampled at equivalent evolutionary points for interpolation in age and metallicity."""

import io
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from starhouse_udfs.errors import InputError

BUNDLED_GRID_FILE = "parsec.npz"
# A dbt model's fingerprint covers code, not data files. A test checks this hash, so a new file changes the fingerprint.
BUNDLED_GRID_SHA256 = "6293ce3554795191e0dd6888f79d7cb32588c2cfc23d4a55fa1c5df74fcfb90d"

# Column indices of an isochrone point.
LOG_MASS = 0  # log10 of the initial mass in solar masses
G = 1  # absolute magnitude in G
BP = 2  # absolute magnitude in BP
RP = 3  # absolute magnitude in RP

# Evolutionary phases, to which the stage labels of PARSEC and MIST are mapped.
DWARF = 0  # includes the pre-main sequence
SUBGIANT = 1
RED_GIANT = 2
HELIUM_BURNING = 3
ASYMPTOTIC_GIANT = 4
# The name of each phase.
PHASE_NAMES = ("main sequence", "subgiant", "red giant", "helium burning", "asymptotic giant")

# The number of segments in the lower main sequence, the upper main sequence, and each later phase.
SEGMENT_COUNTS = (36, 26, 8, 12, 14, 4)
# The evolutionary phase of each segment.
SEGMENT_PHASES = np.repeat([DWARF, DWARF, SUBGIANT, RED_GIANT, HELIUM_BURNING, ASYMPTOTIC_GIANT], SEGMENT_COUNTS)
# The index of the first point of the upper main sequence.
UPPER_SEQUENCE_START = SEGMENT_COUNTS[0]
# The index of the last point of the main sequence.
MAIN_SEQUENCE_END = SEGMENT_COUNTS[0] + SEGMENT_COUNTS[1]
# The upper main sequence, where an isochrone's curvature is largest, starts at this fraction of the turn-off mass.
UPPER_SEQUENCE_MASS_FRACTION = 0.6
# The weight of colour relative to magnitude in arc length: about the aspect ratio of a colour-magnitude diagram.
COLOUR_WEIGHT = 3.0
# Stars above this initial mass are dropped: they are rare, and their models are uncertain.
MAX_MASS_MSUN = 100.0
# Metallicities and log ages that agree to this many decimals are the same grid node.
GRID_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class IsochroneGrid:
    """Isochrones on a rectangular grid. The field names are also the array names in BUNDLED_GRID_FILE.

    Attributes:
        metallicities: (n_metallicities,) ascending [M/H], in dex.
        log_ages: (n_ages,) ascending log10 of the age in years.
        points: (n_metallicities, n_ages, n_points, 4) with the columns LOG_MASS, G, BP and RP.
    """

    metallicities: np.ndarray
    log_ages: np.ndarray
    points: np.ndarray

    def interpolate_isochrone(self, log_age: float, metallicity: float) -> np.ndarray:
        """Return the (n_points, 4) isochrone at `log_age` and `metallicity`, both clipped to the grid's range."""
        points_by_age = _interpolate_first_axis(self.points, self.metallicities, metallicity)
        return _interpolate_first_axis(points_by_age, self.log_ages, log_age)

    def to_bytes(self) -> bytes:
        """Serialise the grid as a compressed .npz archive."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, metallicities=self.metallicities, log_ages=self.log_ages, points=self.points)
        return buffer.getvalue()


def find_turn_off_index(isochrone: np.ndarray) -> int:
    """Return the index of the bluest point of the upper main sequence of the (n_points, 4) `isochrone`."""
    upper_sequence = isochrone[UPPER_SEQUENCE_START : MAIN_SEQUENCE_END + 1]
    return UPPER_SEQUENCE_START + int(np.argmin(upper_sequence[:, BP] - upper_sequence[:, RP]))


def _interpolate_first_axis(values: np.ndarray, nodes: np.ndarray, coordinate: float) -> np.ndarray:
    position = float(np.interp(coordinate, nodes, np.arange(len(nodes))))
    index = int(position)
    return values[index] * np.float64(index + 1 - position) + values[min(index + 1, len(nodes) - 1)] * (
        position - index
    )


@cache
def load_bundled_grid() -> IsochroneGrid:
    """Load PARSEC 1.2S in the passbands of Gaia EDR3. NOTICE.md in this package gives the source."""
    with np.load(io.BytesIO(files(__package__).joinpath(BUNDLED_GRID_FILE).read_bytes())) as arrays:
        return IsochroneGrid(**arrays)


def build_grid(rows: pd.DataFrame) -> IsochroneGrid:
    """Resample isochrone rows into a grid.

    Args:
        rows: The columns metallicity, log_age, mass, phase, g, bp and rp, in evolutionary order within each isochrone.

    Raises:
        InputError: There are fewer than two ages, or the metallicities do not all have the same ages.
    """
    rows = rows[rows["mass"] <= MAX_MASS_MSUN].round({"metallicity": GRID_DECIMALS, "log_age": GRID_DECIMALS})
    metallicities, log_ages = np.unique(rows["metallicity"]), np.unique(rows["log_age"])
    isochrones = rows.groupby(["metallicity", "log_age"])
    if len(log_ages) < 2 or len(isochrones) != len(metallicities) * len(log_ages):
        raise InputError(
            f"The isochrones do not form a rectangular grid: there are {len(isochrones)}, of {len(log_ages)} ages and "
            f"{len(metallicities)} metallicities; provide two ages or more, and the same ones for each metallicity."
        )
    points = np.array([_resample_isochrone(isochrone) for _, isochrone in isochrones], np.float32)
    return IsochroneGrid(metallicities, log_ages, points.reshape(len(metallicities), len(log_ages), -1, 4))


def _resample_isochrone(isochrone: pd.DataFrame) -> np.ndarray:
    """Return (n_points, 4) points that divide the phases as in SEGMENT_COUNTS. An absent phase has zero length."""
    points = np.c_[np.log10(isochrone["mass"]), isochrone[["g", "bp", "rp"]]]
    points[:, LOG_MASS] = np.maximum.accumulate(points[:, LOG_MASS])
    indices, phases = np.arange(len(points)), np.maximum.accumulate(isochrone["phase"].to_numpy())
    phase_ends = np.maximum(np.searchsorted(phases, range(ASYMPTOTIC_GIANT + 1), side="right") - 1, 0)
    upper_start = np.interp(
        points[phase_ends[DWARF], LOG_MASS] + np.log10(UPPER_SEQUENCE_MASS_FRACTION), points[:, LOG_MASS], indices
    )
    step_lengths = np.hypot(np.diff(points[:, G]), COLOUR_WEIGHT * np.diff(points[:, BP] - points[:, RP]))
    arc_length = np.r_[0, np.cumsum(step_lengths)]

    positions = [np.zeros(1)]
    for start, end, n_segments in zip(
        [0, upper_start, *phase_ends[:-1]], [upper_start, *phase_ends], SEGMENT_COUNTS, strict=True
    ):
        # The spacing weights arc length and log mass equally, so that short but populous parts of the isochrone, such
        # as the red clump, get enough points.
        phase_indices = np.r_[start, indices[(indices > start) & (indices < end)], end]
        progress = _scale_to_unit_interval(np.interp(phase_indices, indices, arc_length))
        progress += _scale_to_unit_interval(np.interp(phase_indices, indices, points[:, LOG_MASS]))
        positions.append(np.interp(np.linspace(0, progress[-1], n_segments + 1)[1:], progress, phase_indices))
    return np.stack([np.interp(np.concatenate(positions), indices, column) for column in points.T], axis=1)


def _scale_to_unit_interval(values: ArrayLike) -> np.ndarray:
    ascending = np.asarray(values)
    return (ascending - ascending[0]) / ((ascending[-1] - ascending[0]) or 1)
