"""Determine a file's Gaia release. An empty set of releases means that there is no evidence."""

import re
from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from starhouse.readers import column_names
from starhouse.readers.gaia.definitions import ID_COLUMNS, RELEASE_SPECIFIC_COLUMNS, RELEASES, SIMULATED
from starhouse.readers.source import Source
from starhouse_udfs.errors import InputError
from starhouse_udfs.search.error_ratio import infer_release_from_errors

# This matches any release name, so that a release that is not in RELEASES is not mixed with those that are.
_RELEASE_NAME_PATTERN = r"e?dr\d+|fpr"
_RELEASE_MENTION = re.compile(rf"gaia[ _]?({_RELEASE_NAME_PATTERN})", re.IGNORECASE)
# Gaia's reference epochs are multiples of 0.5 in this range of Julian years. Any other epoch is user-defined.
_MIN_EPOCH = 2015.0
_MAX_EPOCH = 2030.0
# The value of astrometric_params_solved for a six-parameter solution, which EDR3 introduced.
_SIX_PARAMETER_SOLUTION = 95
_ERROR_COLUMNS = ("parallax_error", "pmra_error", "pmdec_error")


def parse_designation_releases(column: pa.Array) -> set[str]:
    """Return the releases that the prefixes of the designations in `column` name. Plain ids name none."""
    prefixes = pc.ascii_rtrim(column.drop_null(), "0123456789").unique().tolist() if column.type == pa.string() else []
    simulated = {SIMULATED} if any(prefix.startswith("Simulated") for prefix in prefixes) else set()
    return simulated | find_mentioned_releases(" ".join(prefixes))


def find_mentioned_releases(text: str) -> set[str]:
    """Return the releases that `text` mentions by name or by VizieR catalogue number."""
    vizier_numbers = {name: release.vizier for name, release in RELEASES.items() if release.vizier}
    by_catalogue = {name for name, number in vizier_numbers.items() if re.search(rf"\b{number}\b", text)}
    return by_catalogue | {name.upper() for name in _RELEASE_MENTION.findall(text)}


def find_releases_by_epoch(epochs: Iterable[float | None]) -> set[str]:
    """Return the releases with a reference epoch in `epochs` (Julian years), with a placeholder for an unknown one."""
    releases: set[str] = set()
    for epoch in epochs:
        if epoch and _MIN_EPOCH <= epoch <= _MAX_EPOCH and (2 * epoch).is_integer():
            known_releases = {name for name, release in RELEASES.items() if release.epoch == epoch}
            releases |= known_releases or {f"an unknown release of epoch {epoch}"}
    return releases


def check_epochs(epochs: set[float], has_ids: bool) -> None:
    """Raise InputError if `epochs` are those of several releases. Without ids, an unknown epoch may be the user's."""
    labels = {get_release_label(names) or min(names) for epoch in epochs if (names := find_releases_by_epoch([epoch]))}
    check_single_release(labels if has_ids else labels & RELEASES.keys())


def infer_releases(
    source: Source, positions: dict[str, int], columns: dict[str, pa.Array]
) -> tuple[set[str], str | None]:
    """Return the possible releases of a `source` without designations, and a warning if they are only inferred.

    `positions` has the indices of its Gaia columns, and `columns` the converted values of its first rows.
    """
    id_name = " ".join(source.names[i] for name, i in positions.items() if name in (*ID_COLUMNS, "parallax"))
    id_description = source.descriptions.get(positions.get("source_id", positions.get("designation", -1)), "")
    solution_ids = {
        value
        for name, column in columns.items()
        if name.lower() in ("solution_id", "solid") and column.type == pa.int64()
        for value in pc.unique(column).drop_null().to_pylist()
    }
    declared_releases = _combine_evidence(
        {name for name, release in RELEASES.items() if release.solution_id in solution_ids},
        {name.upper() for name in re.findall(_RELEASE_NAME_PATTERN, id_name, re.IGNORECASE)},
        find_mentioned_releases(id_description),
        find_releases_by_epoch(pc.unique(columns["ref_epoch"]).to_pylist()) if "ref_epoch" in columns else set(),
        find_mentioned_releases(source.comments),
    )
    column_evidence = _collect_column_evidence([*source.names, *positions], columns)
    # A join of several releases has columns that no single release has; it may be any of them.
    column_releases = (set.intersection(*column_evidence) or set.union(*column_evidence)) if column_evidence else set()
    if declared_releases or "DR4" not in column_releases or {"DR4"} in column_evidence:
        return _combine_evidence(declared_releases, column_releases), None
    # Each release keeps most columns of the previous one, so columns determine only the earliest possible release.
    if solution_ids:
        return set(), None
    if columns.keys() >= set(_ERROR_COLUMNS):
        errors = (columns[name].to_numpy(zero_copy_only=False) for name in _ERROR_COLUMNS)
        if infer_release_from_errors(*errors) == "DR4":
            return {"DR4"}, "the release was inferred as DR4 from the astrometric errors; if it is DR3, set `release`"
    earliest_releases = column_releases - {"DR4"}
    label = get_release_label(earliest_releases)
    warning = f"the release was inferred as {label} from the columns alone; if it is later, set `release`"
    return earliest_releases, warning if label else None


def intersect_releases(earlier: set[str], later: set[str]) -> set[str]:
    """Return the releases that two tables of one file have in common. Raise InputError if they conflict."""
    if earlier and later and not earlier & later:
        check_single_release({min(earlier), min(later)})
    return earlier & later or earlier | later


def check_single_release(releases: set[str]) -> None:
    """Raise InputError if `releases` has more than one element."""
    if len(releases) > 1:
        raise InputError(
            f"the file mixes stars of {' and '.join(sorted(releases))}, whose ids and epochs differ; "
            "split it by release"
        )


def _combine_evidence(*evidence: set[str]) -> set[str]:
    """Intersect the sets in `evidence`, strongest first, and ignore any set that contradicts the stronger ones."""
    possible_releases: set[str] = set()
    for releases in evidence:
        possible_releases = (possible_releases & releases or possible_releases) if possible_releases else releases
    return possible_releases


def _collect_column_evidence(original_names: Sequence[str], columns: dict[str, pa.Array]) -> list[set[str]]:
    """Return, for each release-specific column or value in the file, the set of releases that have it."""
    normalized_names = set(map(column_names.normalize_column_name, original_names))
    evidence = [
        set(releases)
        for releases, specific_columns in RELEASE_SPECIFIC_COLUMNS.items()
        if normalized_names & set(map(column_names.normalize_column_name, specific_columns))
    ]
    params_solved = columns.get("astrometric_params_solved")
    if params_solved is not None and pc.equal(params_solved, _SIX_PARAMETER_SOLUTION).true_count:
        evidence.append({"EDR3", "DR3"})
    if has_parallax_bias(columns):
        evidence.append({"DR4"})
    return evidence


def has_parallax_bias(columns: dict[str, pa.Array]) -> bool:
    """Return whether tentative_parallax_bias has a value. An export of `stars` has the column for every release."""
    bias = columns.get("tentative_parallax_bias")
    return bias is not None and bias.null_count < len(bias)


def get_release_label(releases: Collection[str]) -> str | None:
    """Return the name for the possible `releases`, or None if they are ambiguous or unknown.

    EDR3 and DR3 have the same ids and astrometry, so a file that may be either is labelled DR3.
    """
    if set(releases) == {"EDR3", "DR3"}:
        return "DR3"
    name = next(iter(releases)) if len(releases) == 1 else ""
    return name if re.fullmatch(f"{_RELEASE_NAME_PATTERN}|{SIMULATED}", name, re.IGNORECASE) else None
