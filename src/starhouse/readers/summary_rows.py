"""Find the rows of a report that hold the sums or means of other rows.

A row is compared with three ranges of rows: those since the last summary row, all earlier rows, and all other rows. The
scan runs in both directions, since a subtotal may precede its rows. The evidence of a match is the number of decimal
digits that agree: a value that is known to 0.01 and equals a sum of 1234.56 has 5 digits.
"""

from collections.abc import Iterator
from itertools import batched, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from starhouse.readers import type_conversion, type_inference
from starhouse.readers.source import Chunk, MalformedRow, Source

# A label lowers the evidence that is required, but is never sufficient.
_LABEL_PATTERN = r"(?i)\b((sub|grand)?tota(ls?|le|al)|sum(me|ma)?|gesamt|mean|average|avg|overall)\b"
# The digits of evidence that are required in addition to log10 of the number of candidate rows.
_LABELLED_DIGITS = 0.3
_UNLABELLED_DIGITS = 3
# The minimum number of non-zero terms in the sum that an unlabelled row holds.
_MIN_UNLABELLED_TERMS = 3
# An unlabelled mean is accepted only this close to an end of the table. Elsewhere it is usually an imputed row.
_EDGE_ROW_COUNT = 3
# In a longer table, only the labelled rows and those close to an end are tested.
_MAX_REPORT_ROWS = 20_000
_MAX_COMPARED_COLUMNS = 8
# The number of values by which a column is classified as numeric, and of rows in the first window of a scan.
_SAMPLE_ROWS = 64
# The number of chunks that are searched together. Later chunks are compared only with the totals of earlier ones.
_BUFFERED_CHUNKS = 2


def reject_summary_rows(chunks: Iterator[Chunk], source: Source) -> Iterator[Chunk]:
    """Yield `chunks`, with each summary row and any footer below a final one moved to `malformed_rows`."""
    column_indices: list[int] = []
    totals: NDArray[np.float64] | float = 0.0
    for group in batched(chunks, _BUFFERED_CHUNKS, strict=False):
        decimal_mark = source.decimal_mark
        samples = (_parse_numbers(column.drop_null()[:_SAMPLE_ROWS], decimal_mark) for column in group[0].columns)
        column_indices = column_indices or [i for i, x in enumerate(samples) if 4 * np.isfinite(x).sum() > len(x)]
        if column_indices := column_indices[:_MAX_COMPARED_COLUMNS]:
            values = np.block([[_parse_numbers(c.columns[i], decimal_mark) for c in group] for i in column_indices]).T
            is_summary, totals = _find_summary_rows(values, np.concat([*map(_find_labels, group)]), totals)
            last_numeric_row = int(np.flatnonzero(np.isfinite(values).any(axis=1)).max(initial=0))
            reasons = dict.fromkeys(np.flatnonzero(is_summary).tolist(), "a row of totals or means")
            if last_numeric_row in reasons:
                reasons |= dict.fromkeys(range(last_numeric_row + 1, len(values)), "a footer below the totals")
            for chunk in group:
                row_count = len(chunk.lines)
                _reject_rows(chunk, {row: reason for row, reason in reasons.items() if 0 <= row < row_count})
                reasons = {row - row_count: reason for row, reason in reasons.items()}
        yield from group


def _parse_numbers(column: pa.Array, decimal_mark: str) -> NDArray[np.float64]:
    if column.type == pa.string():
        column = type_inference.parse_amounts(type_conversion.normalize_numeric_strings(column), decimal_mark)
    numbers = type_conversion.try_cast_column(column, pa.float64())
    return np.full(len(column), np.nan) if numbers is None else numbers.to_numpy(zero_copy_only=False)


def _find_labels(chunk: Chunk) -> NDArray[np.bool_]:
    """Return whether each row has a summary label in one of its first columns."""
    is_labelled = np.zeros(len(chunk.lines), bool)
    for column in chunk.columns[:_MAX_COMPARED_COLUMNS]:
        if column.type == pa.string():
            is_labelled |= np.asarray(pc.match_substring_regex(column, _LABEL_PATTERN).fill_null(False))
    return is_labelled


def _reject_rows(chunk: Chunk, reasons_by_row: dict[int, str]) -> None:
    if not reasons_by_row:
        return
    get_row_text, kept_rows = chunk.format_row, np.delete(np.arange(len(chunk.lines)), list(reasons_by_row))
    for row, reason in reasons_by_row.items():
        if any(column[row].as_py() for column in chunk.columns):
            chunk.malformed_rows.append(MalformedRow(int(chunk.lines[row]), reason, get_row_text(row)))
    chunk.malformed_rows.sort()
    chunk.columns, chunk.lines = [column.take(kept_rows) for column in chunk.columns], chunk.lines[kept_rows]
    if get_original_text := chunk.get_row_text:
        chunk.get_row_text = lambda row: get_original_text(kept_rows[row])


def _get_resolutions(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the largest power of ten from 1e-6 to 1e6 of which each of `values` is a multiple, or else 1e-6."""
    resolutions = np.full(values.shape, 1e-6)
    for decimals in range(5, -7, -1):
        resolutions[values.round(decimals) == values] = 10.0**-decimals
    return resolutions


@np.errstate(all="ignore")
def _find_summary_rows(
    values: NDArray[np.float64], is_labelled: NDArray[np.bool_], earlier_totals: NDArray[np.float64] | float
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Return whether each row of `values`, of shape (rows, columns), is a summary, and the totals of the other rows.

    Totals have the shape (3, columns): the sum, the number of values and the number of non-zero values.
    """
    is_known = np.isfinite(values)
    known_values = np.where(is_known, values, 0)
    resolution = _get_resolutions(known_values[:: len(values) // 1000 + 1]).min(axis=0, initial=1e6)
    all_terms = np.stack([known_values, is_known, abs(known_values) > resolution / 2], axis=1)
    spread = np.ma.array(known_values, mask=~is_known).std(axis=0).filled(0)
    is_edge = abs(np.arange(len(values)) - (len(values) - 1) / 2) > max(
        len(values) / 2 - _EDGE_ROW_COUNT, _EDGE_ROW_COUNT
    )
    is_candidate = is_labelled | is_edge | (len(values) <= _MAX_REPORT_ROWS)
    required_digits = np.where(
        is_labelled, np.log10(is_labelled.sum()) + _LABELLED_DIGITS, np.log10(len(values)) + _UNLABELLED_DIGITS
    )

    def match_range(rows: NDArray[np.intp], totals: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return whether each of `rows` holds the sums or means of its range, given the range's `totals`."""
        sums, counts, term_counts = totals.transpose(1, 0, 2)
        has_label, cells = is_labelled[rows, None], values[rows]
        # The sum of rounded terms differs from the rounded sum, but integers are rarely the result of rounding.
        tolerance = resolution * np.where(resolution < 1, np.sqrt(counts), 0.5) + 1e-12 * abs(sums)
        is_sum = (abs(cells - sums) <= tolerance) & (term_counts >= np.where(has_label, 1, _MIN_UNLABELLED_TERMS))
        digits = np.where(is_sum, np.log10(np.maximum(abs(sums) / tolerance, 1)), 0)
        is_match = is_sum & ((term_counts > 1) | (is_sum == is_known[rows]).all(axis=1, keepdims=True))
        may_be_mean = np.flatnonzero(has_label[:, 0] | is_edge[rows])
        step = np.maximum(np.minimum(_get_resolutions(cells[may_be_mean]), 1), np.where(resolution < 1, resolution, 0))
        is_mean = (abs(cells - sums / counts)[may_be_mean] <= 0.6 * step) & (
            term_counts > np.where(has_label, 1, _MIN_UNLABELLED_TERMS)
        )[may_be_mean]
        digits[may_be_mean] += np.where(is_mean, np.log10(np.maximum(spread / np.maximum(step, resolution), 1)), 0)
        is_match[may_be_mean] |= is_mean
        has_majority = 2 * is_match.sum(axis=1) >= is_known[rows].sum(axis=1)
        return has_majority & ((digits * is_match).sum(axis=1) >= required_digits[rows])

    is_summary = np.zeros(len(values), bool)
    # Labelled rows are first left out of the ranges, since they may be summaries that are found later.
    term_sets = [all_terms * ~is_labelled[:, None, None], all_terms] if is_labelled.any() else [all_terms]
    for terms, direction in product(term_sets, (1, -1)):
        order = np.flatnonzero(~is_summary)[::direction]
        all_totals = terms[order].sum(axis=0) + earlier_totals
        totals_above = np.zeros(terms.shape[1:]) + (earlier_totals if direction == 1 else 0)
        totals_at_summary, start, size = totals_above, 0, _SAMPLE_ROWS
        while len(rows := order[start : start + size]):
            above = totals_above + terms[rows].cumsum(axis=0) - terms[rows]
            indices = np.flatnonzero(is_candidate[rows])
            ranges = (above[indices] - totals_at_summary, above[indices], all_totals - terms[rows[indices]])
            matches = indices[np.any([match_range(rows[indices], totals) for totals in ranges], axis=0)]
            if len(matches):
                is_summary[rows[matches[0]]] = True
                totals_above = totals_at_summary = above[matches[0]]
                all_totals, start, size = all_totals - terms[rows[matches[0]]], start + matches[0] + 1, _SAMPLE_ROWS
            else:
                totals_above, start, size = above[-1] + terms[rows[-1]], start + size, min(2 * size, _MAX_REPORT_ROWS)
    return is_summary, all_totals
