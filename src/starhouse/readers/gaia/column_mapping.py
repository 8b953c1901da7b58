"""Map a file's columns to Gaia's. If a cross-match has several astrometric solutions, select one and all its columns.

A join keeps each table's columns adjacent and tags the duplicated names. A column therefore belongs to the group that
has its tag, or else to the group that it is adjacent to. Gaia's group is the one with Gaia-specific columns.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from starhouse.readers.gaia import column_candidates, definitions
from starhouse.readers.gaia.column_candidates import SOLUTION_COLUMNS, Candidate
from starhouse_udfs.errors import ConfigurationError, InputError

# In Gaia's tables these columns precede the parallax, and all others follow it.
_LEADING_COLUMNS = ("source_id", "designation", "tycho2_id", "ref_epoch", "ra", "ra_error", "dec", "dec_error")
_UNCERTAINTY_COLUMNS = {name for name in definitions.MEASUREMENT_COLUMNS if name.endswith(("_error", "_corr"))}
# The columns that are valid only with the astrometric solution that they came with.
_SOLUTION_METADATA_COLUMNS = {name for name in _UNCERTAINTY_COLUMNS if "radial_velocity" not in name} | {"ref_epoch"}
# The columns that other catalogues do not have.
_GAIA_SPECIFIC_COLUMNS = {
    *(
        name
        for name in definitions.MEASUREMENT_COLUMNS
        if name.startswith(("phot_", "astrometric_")) or name.endswith("_corr")
    ),
    *("designation", "ref_epoch", "ruwe", "bp_rp", "nu_eff_used_in_astrometry", "pseudocolour"),
}
# Position aliases up to this rank name a catalogue's native columns. VizieR computes those with higher ranks.
_MAX_NATIVE_POSITION_RANK = 2


@dataclass(eq=False)
class _ColumnGroup:
    """One catalogue's parallax and proper motions, and the other columns from the same catalogue."""

    solution: list[Candidate]
    other_columns: list[Candidate] = field(default_factory=list)

    @property
    def start(self) -> int:
        return min(candidate.position for candidate in self.solution)

    @property
    def end(self) -> int:
        return max(candidate.position for candidate in self.solution)

    @property
    def tag(self) -> str:
        return self.solution[0].tag


def map_columns(
    column_names: Sequence[str],
    column_overrides: Mapping[str, str] | None = None,
    are_equal: Callable[[int, int], bool] = lambda *_: False,
) -> tuple[dict[str, int], str | None]:
    """Return the index in `column_names` of each Gaia column, and a warning if competing columns were ignored.

    `column_overrides` is `ReadOptions.columns`. `are_equal(i, j)` returns whether two columns hold the same values.
    Raise InputError if the mapping is ambiguous.
    """
    override_positions = {
        name: _resolve_override(column_names, name, column_name)
        for name, column_name in (column_overrides or {}).items()
    }
    candidates = [
        c
        for c in column_candidates.find_column_candidates(column_names)
        if c.position not in override_positions.values() or override_positions.get(c.name) == c.position
    ]
    # An unknown tag, such as `_hip`, is accepted only if an override names it or no other column has the name.
    overridden_tags = {c.tag for c in candidates if override_positions.get(c.name) == c.position}
    is_trusted = {c: c.has_known_tag or c.tag in overridden_tags for c in candidates}
    trusted_names = {c.name for c in candidates if is_trusted[c]}
    has_trusted_motions = "pmra" in trusted_names
    eligible_candidates = [
        c
        for c in candidates
        if is_trusted[c] or (c.name not in trusted_names and (c.tag[-1] == "." or not has_trusted_motions))
    ]

    groups = _group_columns(eligible_candidates)
    gaia_group = _select_gaia_group(groups, override_positions, column_names, are_equal) if groups else None
    positions = {
        name: i
        for name, i in (_select_columns(eligible_candidates, gaia_group, groups) | override_positions).items()
        if i is not None
    }
    if not {"l", "b"} <= positions.keys():
        # Unless both Galactic coordinates are present, `L` is a luminosity and `B` is the B band.
        positions = {
            name: i for name, i in positions.items() if column_names[i] not in ("L", "B") or name in override_positions
        }

    return positions, _format_warning(column_names, candidates, positions, override_positions)


def _format_warning(
    column_names: Sequence[str],
    candidates: list[Candidate],
    positions: dict[str, int],
    override_positions: Collection[str],
) -> str | None:
    """Return a warning that names the selected and the ignored columns, or None if no columns compete.

    Two aliases of a position or id in the same table do not compete.
    """
    selected = {
        c.name: c for c in candidates if positions.get(c.name) == c.position and c.name not in override_positions
    }
    unselected = [c for c in candidates if c.position not in positions.values() and c.name not in override_positions]
    ignored = [c for c in unselected if c.name in SOLUTION_COLUMNS]
    if ignored:
        selected_positions = [positions[name] for name in SOLUTION_COLUMNS if name in positions]
        ignored += [c for c in unselected if c.name in _SOLUTION_METADATA_COLUMNS and c.name not in positions]
    else:
        ignored = [c for c in unselected if c.name in selected and c.rank == selected[c.name].rank and c.has_known_tag]
        selected_positions = sorted({positions[c.name] for c in ignored})
    if not ignored:
        return None
    description = (
        "more than one set of astrometry"
        if ignored[0].name in SOLUTION_COLUMNS
        else "columns of more than one catalogue"
    )
    selected_names = _format_column_names(column_names, selected_positions)
    ignored_names = _format_column_names(column_names, [c.position for c in ignored])
    return (
        f"the file has {description}; {selected_names} {'were' if len(selected_positions) > 1 else 'was'} taken as "
        f"Gaia's, and not {ignored_names}; use --column to select others"
    )


def _resolve_override(column_names: Sequence[str], name: str, column_name: str) -> int | None:
    """Return the index of `column_name`, which may be a 1-based column number, or None if it is empty."""
    if not column_name:
        return None
    matching_indices = [i for i, other_name in enumerate(column_names) if other_name == column_name]
    matching_indices = matching_indices or [
        i for i, other_name in enumerate(column_names) if other_name.casefold() == column_name.casefold()
    ]
    if len(matching_indices) == 1:
        return matching_indices[0]
    if not matching_indices and column_name.isdecimal() and 0 < int(column_name) <= len(column_names):
        return int(column_name) - 1
    cause = (
        f"has {_format_column_names(column_names, matching_indices)}; give the column's number"
        if matching_indices
        else "has no such column"
    )
    raise ConfigurationError(f"--column {name}={column_name} was given, but the file {cause}")


def _format_column_names(column_names: Sequence[str], positions: Sequence[int]) -> str:
    return ", ".join(
        column_names[i] + f" (column {i + 1})" * (column_names.count(column_names[i]) > 1) for i in positions
    )


def _group_columns(candidates: list[Candidate]) -> list[_ColumnGroup]:
    """Return one group for each astrometric solution, in file order, or none if no solution column is duplicated."""
    candidates_by_name = sorted(
        ([c for c in candidates if c.name == name] for name in SOLUTION_COLUMNS), key=len, reverse=True
    )
    if len(candidates_by_name[0]) < 2:
        return []
    groups = [_ColumnGroup([candidate]) for candidate in candidates_by_name[0]]
    for same_name_candidates in (items for items in candidates_by_name[1:] if len(items) > 1):
        tags = {candidate.tag for candidate in same_name_candidates}
        can_match_by_tag = len(tags) == len(same_name_candidates) and all(
            sum(group.tag == tag for group in groups) == 1 for tag in tags
        )
        for index, candidate in enumerate(same_name_candidates):
            if can_match_by_tag:
                owner = next(group for group in groups if group.tag == candidate.tag)
            elif len(same_name_candidates) == len(groups):
                owner = groups[index]
            else:
                owner = min(groups, key=lambda group: abs(group.solution[0].position - candidate.position))
            owner.solution.append(candidate)
    groups.sort(key=lambda group: group.start)
    grouped_candidates = {candidate for group in groups for candidate in group.solution}
    is_in_order = _has_join_order(groups)
    for candidate in (c for c in candidates if c not in grouped_candidates):
        is_duplicated = sum(c.name == candidate.name for c in candidates) > 1
        tagged_groups = [group for group in groups if {c.tag for c in group.solution} == {candidate.tag}]
        if len(tagged_groups) == 1 and (candidate.tag or (is_duplicated and not is_in_order)):
            tagged_groups[0].other_columns.append(candidate)
        elif is_in_order and (adjacent_group := _find_adjacent_group(candidate, groups)):
            adjacent_group.other_columns.append(candidate)
    return groups


def _has_join_order(groups: list[_ColumnGroup]) -> bool:
    """Return whether the columns are in the order that a join produces. Otherwise their positions are not evidence."""
    positions_by_group = [{c.name: c.position for c in group.solution} for group in groups]
    are_disjoint = all(left.end < right.start for left, right in pairwise(groups))
    return are_disjoint and all(
        positions["pmra"] < positions["pmdec"]
        for positions in positions_by_group
        if positions.keys() >= {"pmra", "pmdec"}
    )


def _find_adjacent_group(candidate: Candidate, groups: list[_ColumnGroup]) -> _ColumnGroup | None:
    """Return the group that `candidate` is adjacent to, or None if two groups are equally possible."""
    position = candidate.position
    before = [(c.position, group) for group in groups for c in group.solution if c.position < position]
    after = [(c.position, group) for group in groups for c in group.solution if c.position > position]
    previous = max(before, key=lambda pair: pair[0])[1] if before else None
    following = min(after, key=lambda pair: pair[0])[1] if after else None
    if candidate.name in SOLUTION_COLUMNS and previous and following and previous is not following:
        return None
    is_leading = candidate.name in _LEADING_COLUMNS or (
        candidate.name == "parallax_error" and "parallax" not in _get_solution_names(previous)
    )
    return (following or previous) if is_leading else (previous or following)


def _get_solution_names(group: _ColumnGroup | None) -> set[str]:
    return {candidate.name for candidate in group.solution} if group else set()


def _select_gaia_group(
    groups: list[_ColumnGroup],
    override_positions: dict[str, int | None],
    column_names: Sequence[str],
    are_equal: Callable[[int, int], bool],
) -> _ColumnGroup:
    """Return Gaia's group, applying the criteria in order of strength. Raise InputError if none is decisive."""
    overridden_groups = [
        group for group in groups if any(override_positions.get(c.name) == c.position for c in group.solution)
    ]
    if overridden_groups:
        return overridden_groups[0]
    first_position = groups[0].start
    id_candidates = [c for group in groups for c in group.other_columns if c.name == "source_id"]
    criteria: list[Callable[[_ColumnGroup], bool]] = [
        lambda group: group.solution[0].has_gaia_tag,
        lambda group: (
            bool(group.solution[0].release)
            or any(c.name in (*_GAIA_SPECIFIC_COLUMNS, "parallax") for c in group.other_columns)
        ),
        # A single id column before the first solution is the join key, so it does not identify Gaia's table.
        lambda group: any(
            (c.name in _UNCERTAINTY_COLUMNS and c.rank == 0)
            or (c in id_candidates and (len(id_candidates) > 1 or c.position > first_position))
            for c in group.other_columns
        ),
        lambda group: all(c.stem == c.name for c in group.solution),
    ]
    remaining_groups = groups
    if len({group.solution[0].release for group in groups} - {""}) < 2:
        for criterion in criteria:
            remaining_groups = list(filter(criterion, remaining_groups)) or remaining_groups
    gaia_group = remaining_groups[0]
    pairs = [
        (a, b)
        for group in remaining_groups[1:]
        for a in gaia_group.solution
        for b in group.solution
        if a.name == b.name
    ]
    is_decided = all(a.name in override_positions or are_equal(a.position, b.position) for a, b in pairs)
    # A proper motion that only another table has would combine two catalogues in one solution.
    unpaired_motions = [
        c
        for group in groups
        if group is not gaia_group
        for c in group.other_columns
        if c.name in SOLUTION_COLUMNS[1:] and c.name not in override_positions
    ]
    if is_decided and not unpaired_motions:
        return gaia_group
    listed_groups = " or ".join(
        _format_column_names(column_names, [c.position for c in group.solution]) for group in groups
    )
    example = groups[-1].solution[0]
    column_name = column_names[example.position]
    example_override = f"{example.name}={column_name if column_names.count(column_name) == 1 else example.position + 1}"
    raise InputError(
        f"the file has more than one set of astrometry ({listed_groups}), and does not show which is Gaia's; "
        f"name a column of the right one, as in --column {example_override}"
    )


def _select_columns(
    candidates: list[Candidate], gaia_group: _ColumnGroup | None, groups: list[_ColumnGroup]
) -> dict[str, int | None]:
    external_columns = {c for group in groups if group is not gaia_group for c in group.other_columns}
    gaia_columns = {*gaia_group.solution, *gaia_group.other_columns} if gaia_group else set()
    solution = gaia_group.solution if gaia_group else [c for c in candidates if c.name in SOLUTION_COLUMNS]
    solution_position = min((c.position for c in solution), default=None)
    has_several_ids = sum(c.name == "source_id" for c in candidates) > 1
    selected: dict[str, Candidate] = {}

    def get_sort_key(candidate: Candidate) -> tuple[int, ...]:
        is_position = candidate.name in ("ra", "dec")
        paired_column = selected.get("ra" if candidate.name == "dec" else candidate.name.removesuffix("_error"))
        # The distance from the solution in columns, which is positive on the side where Gaia's tables have this column.
        offset = (
            0
            if solution_position is None
            else (candidate.position - solution_position) * (-1 if candidate.name in _LEADING_COLUMNS else 1)
        )
        return (
            candidate not in gaia_columns,
            paired_column is not None and paired_column.tag != candidate.tag,
            not candidate.has_gaia_tag,
            0 if is_position and offset and candidate.rank <= _MAX_NATIVE_POSITION_RANK else candidate.rank,
            bool(candidate.release),
            not is_position and bool(candidate.tag),
            offset < 0,
            abs(offset),
            candidate.stem not in (candidate.name, *definitions.INPUT_COLUMNS[candidate.name].aliases),
        )

    for name in definitions.INPUT_COLUMNS:
        competitors = [c for c in candidates if c.name == name]
        if gaia_group and (name in _SOLUTION_METADATA_COLUMNS or (name == "designation" and has_several_ids)):
            competitors = [
                c for c in competitors if c not in external_columns or not _is_competing_column(name, gaia_group)
            ]
        if competitors:
            selected[name] = min(competitors, key=get_sort_key)
    return {name: candidate.position for name, candidate in selected.items()}


def _is_competing_column(name: str, gaia_group: _ColumnGroup) -> bool:
    """Return whether another group's column `name` describes a solution that competes with `gaia_group`.

    The error of a parallax that only one table has does not.
    """
    measured_name = name.removesuffix("_error")
    return measured_name not in SOLUTION_COLUMNS or measured_name in _get_solution_names(gaia_group)
