"""Find the columns that may be Gaia columns, and parse the tags that a join added to their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from starhouse.readers.column_names import normalize_column_name
from starhouse.readers.gaia import definitions
from starhouse.readers.gaia.units import split_name_and_unit

# The columns that identify an astrometric solution. Positions are excluded, since they agree between matched
# catalogues.
SOLUTION_COLUMNS = ("parallax", "pmra", "pmdec")

# Maps each normalized alias to the Gaia Archive name and the rank of the alias.
_ALIASES = {
    normalize_column_name(alias): (name, rank)
    for name, column in definitions.INPUT_COLUMNS.items()
    for rank, alias in reversed(list(enumerate((name, *column.aliases))))
}
_GAIA_TAG = re.compile(r"(?:^|[_. -])(gaia(?:[_ ]?e?dr\d)?|e?dr[1-5])(?=$|[_. -])", re.IGNORECASE)
# The suffixes that TOPCAT, astropy, pandas, Polars and R add to column names that occur in both tables of a join.
_JOIN_TAG = re.compile(r"\d|[xy]|left|right")
_STATISTIC_TAG = re.compile(r"err|unc|sd|std|sig|disp|mean|med|cor|res|min|max|lo|hi$|high|up|off|diff|^[es]$")
_ID_WITH_RELEASE = re.compile(r"(gaia)?(e?dr\d)(source)?id|sourceid(gaia)?e?dr\d")


class Candidate(NamedTuple):
    """A file's column, at index `position`, that may be the Gaia Archive column `name`."""

    name: str
    position: int
    # The index of the matched alias. It is 0 for the Gaia Archive name itself.
    rank: int
    # The file's column name without its tag.
    stem: str
    tag: str = ""

    @property
    def has_gaia_tag(self) -> bool:
        """Whether the tag distinguishes Gaia from another catalogue.

        A release tag may instead distinguish two Gaia tables.
        """
        return "gaia" in self.tag and not self.release

    @property
    def release(self) -> str:
        match = _GAIA_TAG.fullmatch(self.tag) and re.search(r"e?dr\d", self.tag)
        return match[0] if match else ""

    @property
    def has_known_tag(self) -> bool:
        return not self.tag or "gaia" in self.tag or bool(self.release or _JOIN_TAG.fullmatch(self.tag))


def find_column_candidates(column_names: Sequence[str]) -> list[Candidate]:
    """Return the plausible Gaia columns among `column_names`, in file order."""
    parsed_candidates = [
        parsed_name for i, column_name in enumerate(column_names) if (parsed_name := _parse_column_name(column_name, i))
    ]
    names_by_tag: dict[str, set[str]] = {}
    for candidate in parsed_candidates:
        names_by_tag.setdefault(candidate.tag, set()).add(candidate.name)
    has_solution = any(candidate.name in SOLUTION_COLUMNS for candidate in parsed_candidates)
    astrometric_tags = {tag for tag, names in names_by_tag.items() if names & set(definitions.ASTROMETRY_COLUMNS)}

    def is_plausible(candidate: Candidate) -> bool:
        tag, names = candidate.tag, names_by_tag[candidate.tag]
        if not tag:
            return True
        # The prefix is the name of an astropy SkyCoord column, or a SQL table alias.
        if tag.endswith("."):
            return any(names >= set(pair) for pair in (*definitions.POSITION_PAIRS, *definitions.MOTION_PAIRS))
        if candidate.name in ("l", "b", *definitions.RADIUS_COLUMNS):
            return False
        if not candidate.has_known_tag:
            return names >= {"pmra", "pmdec"} and not _STATISTIC_TAG.search(tag)
        # `RV_1` and `RV_2` may be the components of a binary, unless the astrometry has the same join tags.
        is_joined = has_solution and (tag in astrometric_tags or candidate.rank == 0)
        return is_joined or not _JOIN_TAG.fullmatch(tag)

    candidates = list(filter(is_plausible, parsed_candidates))
    # If another column can be Gaia's G magnitude, `gmag` is the SDSS g magnitude.
    has_g_magnitude = any(c.name == "phot_g_mean_mag" and c.stem != "gmag" for c in candidates)
    return [candidate for candidate in candidates if not (has_g_magnitude and candidate.stem == "gmag")]


def _parse_column_name(column_name: str, position: int) -> Candidate | None:
    base_name = split_name_and_unit(column_name)[0]
    # In the journals' tables, `DE-` holds the sign of the declination.
    if base_name == "DE-":
        return None
    stem_tag_pairs = [(base_name, "")]
    if tag_match := _GAIA_TAG.search(base_name):
        untagged_name = base_name[: tag_match.start()] + base_name[tag_match.end() + (tag_match.start() == 0) :]
        stem_tag_pairs.append((untagged_name, tag_match[1]))
    separator_offsets = [match.start() for match in re.finditer("[_. ]", base_name)]
    stem_tag_pairs += [(base_name[:offset], base_name[offset + 1 :]) for offset in reversed(separator_offsets)]
    stem_tag_pairs += [
        (base_name[offset + 1 :], base_name[: offset + 1]) for offset in separator_offsets if base_name[offset] == "."
    ]
    for stem, tag in stem_tag_pairs:
        if normalize_column_name(stem) in _ALIASES:
            name, rank = _ALIASES[normalize_column_name(stem)]
            return Candidate(name, position, rank, stem, tag.lower())
    if _ID_WITH_RELEASE.fullmatch(normalize_column_name(base_name)):
        return Candidate("source_id", position, len(definitions.ID_COLUMNS["source_id"].aliases) + 1, base_name)
    return None
