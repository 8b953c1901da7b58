"""The section on the choice of k: verdicts, the vote, the elbow and each validity index."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from starhouse.report.blocks import QUERY_ROW_LIMIT, Block, Heading, Note, Section, build_table, format_label
from starhouse.report.plotting import MUTED_COLOUR, FigureWriter, add_legend, create_panels, get_colour
from starhouse.report.study_tables import StudyTables

MAX_SCOPES = 6  # Scopes whose figures are drawn.
ELBOW_INDEX = "trace_w"
# The index_name given to the scores of fits just outside the range of k, which can cause the verdict edge_of_range.
OUT_OF_RANGE = "outside"
HYPHENATED_INDICES = ("ball_hall", "calinski_harabasz", "davies_bouldin", "krzanowski_lai", "ratkowsky_lance")
INDEX_TITLES = {
    "aic": "AIC",
    "bic": "BIC",
    "sd": "SD",
    "s_dbw": "S_Dbw",
    "mcclain_rao": "McClain-Rao",
    "trace_cov_w": "Trace cov W",
}
VERDICT_COLUMNS = {
    "scope": "Scope",
    "algorithm": "Algorithm",
    "k": "k",
    "verdict": "Verdict",
    "score": "Score",
    "runner_up_k": "Runner-up k",
    "runner_up_score": "Its score",
    "is_chosen": "Chosen",
}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the partition step did not run."""
    if not tables.has_tables("best_k", "scopes", "k_votes", "validity_indices"):
        return None
    best = tables.submit_query("verdicts", max_rows=QUERY_ROW_LIMIT)
    curves = tables.submit_query(
        "index_curves",
        max_scopes=MAX_SCOPES,
        elbow_index=ELBOW_INDEX,
        out_of_range_name=OUT_OF_RANGE,
        include_out_of_range=tables.settings["vote"] == "separation",
    )
    return lambda figure_writer: Section("Choice of k", list(_build_blocks(figure_writer, best(), curves())))


def _build_blocks(figure_writer: FigureWriter, best: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Block]:
    # For k = 1 the stored score is that of a rejected fit, so it is hidden.
    verdicts = best.assign(verdict=best.verdict.map(format_label), score=best.score.where(best.k > 1))
    yield build_table("best_k", verdicts, VERDICT_COLUMNS, is_highlighted=best.is_chosen)
    selected = best[best.is_chosen]
    if len(selected) > MAX_SCOPES:
        yield Note(f"The first {MAX_SCOPES} scopes are drawn.")
    colours = {name: get_colour(index) for index, name in enumerate(sorted(set(curves.algorithm)))}
    for scope in selected.head(MAX_SCOPES).itertuples():
        values = curves[curves.scope_id == scope.scope_id].dropna(subset="value").sort_values("k")
        if values.empty:
            continue
        if len(selected) > 1:
            yield Heading(f"Scope {scope.scope}")
        selected_k_note = (
            f"The dashed line is the chosen k = {scope.k}." if scope.k > 1 else "No k was chosen over one group."
        )
        titles = {"vote": "The vote: score", ELBOW_INDEX: "The elbow: within-group sum of squares"}
        caption = f"The highest score wins; a ring marks each algorithm's best k. {selected_k_note}"
        if (values.index_name == OUT_OF_RANGE).any():
            caption += " Squares are fits just outside the range: they cannot win, but can show that it is too narrow."
        # The elbow plot shows W itself, so it does not mark the k that the trace_w index prefers.
        unranked = values.assign(rank=values["rank"].where(values.index_name != ELBOW_INDEX))
        yield figure_writer.render_picture(
            f"vote_and_elbow_{scope.scope_id}", _plot_indices(unranked, titles, scope.k, colours), caption
        )
        if indices := {
            name: _format_index_title(name) for name in sorted(set(values.index_name) - {*titles, OUT_OF_RANGE})
        }:
            caption = f"Each index against k. A ring marks the k that it prefers for each algorithm. {selected_k_note}"
            yield figure_writer.render_picture(
                f"indices_{scope.scope_id}", _plot_indices(values, indices, scope.k, colours), caption
            )


def _plot_indices(values: pd.DataFrame, titles: dict[str, str], selected_k: int, colours: dict[str, str]) -> Figure:
    column_count = 2 if len(titles) <= 2 else 3 if len(titles) in (3, 5, 6, 9) else 4
    figure, grid = create_panels(
        len(titles), column_count, 2.3 if column_count == 2 else 1.5, top=0.6, left=0.75, column_gap=0.7, row_gap=0.85
    )
    for axes, (name, title) in zip(grid, titles.items(), strict=True):
        axes.set(title=title, xlabel="k")
        _plot_algorithm_curves(axes, values[values.index_name == name], colours)
        for fit in values[values.index_name == OUT_OF_RANGE].itertuples() if name == "vote" else ():
            axes.plot(fit.k, fit.value, "s", color=colours[fit.algorithm], markersize=5, markerfacecolor="none")
        if selected_k > 1:
            axes.axvline(selected_k, color=MUTED_COLOUR, linewidth=0.8, linestyle="--", zorder=0)
    add_legend(figure, max(grid, key=lambda axes: len(axes.lines)))
    return figure


def _plot_algorithm_curves(axes: Axes, values: pd.DataFrame, colours: dict[str, str]) -> None:
    for algorithm, curve in values.groupby("algorithm"):
        colour, best = colours[str(algorithm)], curve[curve["rank"] == 1]
        axes.plot(curve.k, curve.value, "o-" if len(curve) <= 40 else "-", color=colour, label=algorithm)
        axes.plot(best.k, best.value, "o", color=colour, markersize=8, markerfacecolor="none")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(_format_tick)


def _format_tick(value: float, _: float) -> str:
    """Format a tick compactly and without a common factor, which would overlap the panel's title."""
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.4g}".replace("e+0", "e").replace("e+", "e")
    return text.replace("-", "\N{MINUS SIGN}")


def _format_index_title(index: str) -> str:
    return INDEX_TITLES.get(index) or (
        index.title().replace("_", "-") if index in HYPHENATED_INDICES else format_label(index).capitalize()
    )
