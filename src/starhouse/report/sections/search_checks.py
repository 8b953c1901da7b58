"""The section that validates the search against a catalogue, a member list, injected clusters and shuffled fields."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib.figure import Figure

from starhouse.report.blocks import QUERY_ROW_LIMIT, Block, Heading, Note, Section, build_table
from starhouse.report.plotting import FigureWriter, create_panels, plot_heat_map
from starhouse.report.study_tables import StudyTables

MISSED_COLUMNS = {
    "name": "Name",
    "n_members": "Catalogued members",
    "ra_deg": "RA (°)|.3f",
    "dec_deg": "Dec (°)|.3f",
    "parallax_mas": "Parallax (mas)|.3f",
    "n_stars_agreeing": "Stars there that agree",
    "blended_with_cluster_id": "Blended with",
}
SCORE_COLUMNS = {
    "listed_name": "Listed cluster",
    "cluster_id": "Found as",
    "n_listed": "Listed",
    "n_found": "Found",
    "n_shared": "In both",
    "precision": "Precision|.3f",
    "recall": "Recall|.3f",
    "f1": "F1|.3f",
}
FALSE_ALARM_COLUMNS = {
    "min_significance": "Significance at least",
    "false_alarms_per_search": "Chance clusters to expect|.2f",
    "false_alarms_per_million_stars": "Per million stars|.1f",
    "n_trials": "Shuffles",
}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the study has no check on the search."""
    if not tables.table_names & {"missed_clusters", "member_scores", "search_completeness"}:
        return None
    missed = tables.submit_query("missed_clusters", max_rows=QUERY_ROW_LIMIT)
    scores = tables.submit_query("member_scores", max_rows=QUERY_ROW_LIMIT)
    completeness = tables.submit_query("search_completeness")
    false_alarms = tables.submit_query("false_alarms")

    def build_blocks(figure_writer: FigureWriter) -> Iterator[Block]:
        if tables.has_tables("missed_clusters"):
            yield Heading("Catalogued clusters that were missed, though the file has some of their stars")
            yield Note("None.") if missed().empty else build_table("missed_clusters", missed(), MISSED_COLUMNS)
        if not scores().empty:
            yield Heading("Members against the member list")
            yield build_table("member_scores", scores(), SCORE_COLUMNS)
        if not completeness().empty:
            yield Heading("Completeness")
            caption = "Made-up clusters planted in this field: how many were recovered, of how many."
            yield figure_writer.render_picture("search_completeness", _plot_completeness(completeness()), caption)
        if not false_alarms().empty:
            yield Heading("False alarms")
            yield build_table(
                "search_false_alarms", false_alarms(), FALSE_ALARM_COLUMNS, is_highlighted=false_alarms().is_setting
            )

    return lambda figure_writer: Section("Checks on the search", list(build_blocks(figure_writer)))


def _plot_completeness(cells: pd.DataFrame) -> Figure:
    cells = cells.assign(text=cells.n_recovered.astype(str) + " of " + cells.n_planted.astype(str))
    keys = {"index": ["min_members", "max_members"], "columns": ["min_distance_pc", "max_distance_pc"]}
    fractions, texts = (cells.pivot(**keys, values=name).sort_index(axis=1) for name in ("completeness", "text"))
    row_labels, column_labels = ([f"{low:,.0f} to {high:,.0f}" for low, high in ranges] for ranges in fractions.axes)
    figure, (axes,) = create_panels(1, 1, 2.6, left=2, right=1.4, top=0.15)
    mesh = plot_heat_map(
        axes,
        fractions.to_numpy(float),
        texts.fillna("").to_numpy(),
        row_labels,
        column_labels,
        cmap="Blues",
        vmin=0,
        vmax=1,
    )
    axes.set(xlabel="Distance (pc)", ylabel="Members")
    axes.yaxis.set_label_coords(-0.16, 0.5)
    figure.colorbar(mesh, label="Share recovered")
    return figure
