"""The section on the classifiers' scores and the selected classifier's confusion matrix."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib.figure import Figure

from starhouse.report.blocks import Block, Heading, Section, build_table, truncate_text
from starhouse.report.plotting import FigureWriter, create_panels, plot_heat_map
from starhouse.report.study_tables import StudyTables

SCORE_COLUMNS = {"precision": "Precision|.3f", "recall": "Recall|.3f", "specificity": "Specificity|.3f", "f1": "F1|.3f"}
MODEL_COLUMNS = {
    "algorithm": "Algorithm",
    "parameters": "Best parameters",
    "cv_score": "Cross-validated score|.3f",
    "accuracy": "Test accuracy|.3f",
    "f1": "Test F1, macro|.3f",
    "is_chosen": "Chosen",
}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the classify step did not run."""
    if not tables.has_tables("confusion_matrix", "classifier_metrics", "classifier_candidates"):
        return None
    models = tables.submit_query("best_classifiers")
    classes = tables.submit_query("class_metrics")
    cells = tables.submit_query("confusion_matrix")

    def build_blocks(figure_writer: FigureWriter) -> Iterator[Block]:
        yield build_table("classifier_candidates", models(), MODEL_COLUMNS, is_highlighted=models().is_chosen)
        if not cells().empty:
            yield Heading(f"The chosen classifier on the test rows: {cells().algorithm[0]}")
            caption = "Test rows by true and predicted label. The shade is a cell's share of its true label."
            yield figure_writer.render_picture("confusion_matrix", _plot_confusion_matrix(cells()), caption)
            yield build_table(
                "classifier_metrics", classes(), {"label": "Label", "n_rows": "Test rows"} | SCORE_COLUMNS
            )

    return lambda figure_writer: Section("Classification", list(build_blocks(figure_writer)))


def _plot_confusion_matrix(cells: pd.DataFrame) -> Figure:
    counts = cells.pivot(index="label", columns="predicted_label", values="n_rows")
    labels = [truncate_text(label, 20) for label in counts.index]
    side = min(1.8 + 0.35 * len(labels), 6)
    label_width = 0.15 + 0.08 * max(map(len, labels))  # Inches for the longest label.
    is_rotated = label_width > side / len(labels)
    bottom_margin = label_width if is_rotated else 0.25
    figure, (axes,) = create_panels(
        1,
        1,
        side,
        width=label_width + side + 1.2,
        left=label_width + 0.3,
        right=0.9,
        top=0.15,
        bottom=bottom_margin + 0.35,
    )
    fractions = counts.div(counts.sum(axis=1), axis=0).to_numpy(float)
    mesh = plot_heat_map(
        axes, fractions, counts.map("{:,}".format).to_numpy(), labels, labels, cmap="Blues", vmin=0, vmax=1
    )
    axes.tick_params(axis="x", labelrotation=90 * is_rotated)
    axes.set(xlabel="Predicted label", ylabel="True label")
    axes.xaxis.set_label_coords(0.5, -(bottom_margin + 0.05) / side)
    axes.yaxis.set_label_coords(-(label_width + 0.05) / side, 0.5)
    figure.colorbar(mesh, axes.inset_axes((1 + 0.15 / side, 0, 0.1 / side, 1)), label="Share of the true label")
    return figure
