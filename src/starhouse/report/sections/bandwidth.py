"""The section on a traffic trace's effective bandwidth and the errors of its estimated generator."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from starhouse.report.blocks import Block, Section, build_table, format_label
from starhouse.report.plotting import (
    MUTED_COLOUR,
    TEXT_COLOUR,
    FigureWriter,
    add_legend,
    create_panels,
    get_colour,
    plot_heat_map,
    set_log_x_axis,
)
from starhouse.report.study_tables import StudyTables

MAX_TIME_SCALES = 8  # Panels in the bandwidth figure.
MAX_STATES = 100  # Rows and columns in a generator's heat map.
METHOD_COLUMNS = {
    "method": "Method",
    "n_states": "States",
    "mean_rate": "Mean rate",
    "peak_rate": "Peak rate",
    "classification_error": "Rows in the wrong state|.3%",
    "normalised_mutual_information": "Normalised mutual information|.4f",
    "max_generator_error": "Largest generator error|.1%",
    "max_bandwidth_error": "Largest bandwidth error|.2%",
}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the bandwidth step did not run."""
    if not tables.has_tables("effective_bandwidth", "traffic_generator", "traffic_methods"):
        return None
    methods = tables.submit_query("traffic_methods")
    curves = tables.submit_query("bandwidth_curves")
    transitions = tables.submit_query("state_transitions", max_states=MAX_STATES)

    def build_blocks(figure_writer: FigureWriter) -> Iterator[Block]:
        yield build_table("traffic_methods", methods(), METHOD_COLUMNS)
        if not curves().empty:
            caption = "Effective bandwidth, in the trace's units. It rises with s from the mean rate to the peak rate."
            if curves().t.nunique() > MAX_TIME_SCALES:
                caption += f" {MAX_TIME_SCALES} of the time scales are drawn."
            yield figure_writer.render_picture("effective_bandwidth", _plot_bandwidth_curves(curves()), caption)
        if not transitions().empty:
            has_truth = bool(transitions().relative_error.notna().any())
            caption = (
                "The relative error of each estimated jump rate, in per cent. Blank cells have a true rate of 0."
                if has_truth
                else "The estimated rate of jumps from each state to each other one."
            )
            yield figure_writer.render_picture("generator", _plot_generators(transitions(), has_truth), caption)

    return lambda figure_writer: Section("Effective bandwidth", list(build_blocks(figure_writer)))


def _plot_bandwidth_curves(curves: pd.DataFrame) -> Figure:
    times = np.unique(curves.t)
    times = times[np.unique(np.linspace(0, len(times) - 1, MAX_TIME_SCALES).round().astype(int))]
    figure, grid = create_panels(len(times), max(2, min(len(times), 4)), 2.1, top=0.6, left=0.8, column_gap=0.6)
    for axes, t in zip(grid, times, strict=True):
        for index, (method, curve) in enumerate(curves[curves.t == t].groupby("method")):
            # The curves mostly coincide, so each is drawn thinner than the previous one.
            axes.plot(
                curve.s, curve.alpha, color=get_colour(index), linewidth=4.2 - 1.3 * index, label=format_label(method)
            )
        if curve.true_alpha.notna().any():
            axes.plot(curve.s, curve.true_alpha, ":", color=TEXT_COLOUR, linewidth=1.1, label="true")
        for name, rate, label_x, alignment in (
            ("mean", curve.mean_rate, 1, "right"),
            ("peak", curve.peak_rate, 0.03, "left"),
        ):
            axes.axhline(rate.iloc[0], color=MUTED_COLOUR, linewidth=0.7, linestyle="--", zorder=0)
            axes.text(
                label_x,
                rate.iloc[0],
                name,
                color=MUTED_COLOUR,
                ha=alignment,
                va="bottom",
                transform=axes.get_yaxis_transform(),
            )
        set_log_x_axis(axes)
        axes.margins(y=0.1)
        axes.set(title=f"t = {t:.4g}", xlabel="s")
    grid[0].set_ylabel("\N{GREEK SMALL LETTER ALPHA}(s, t)")
    add_legend(figure, grid[0])
    return figure


def _plot_generators(transitions: pd.DataFrame, has_truth: bool) -> Figure:
    rates = transitions.jump_rate.where(transitions.from_state != transitions.to_state)
    transitions = transitions.assign(value=100 * transitions.relative_error.astype(float) if has_truth else rates)
    max_magnitude = np.fmax(transitions.value.abs().max(), 1e-12)
    style = {"cmap": "RdBu_r", "vmin": -max_magnitude} if has_truth else {"cmap": "Blues", "vmin": 0}
    figure, grid = create_panels(transitions.method.nunique(), 3, 2.5, right=0.9, column_gap=0.55, left=0.55)
    for axes, (method, cells) in zip(grid, transitions.groupby("method"), strict=True):
        values = cells.pivot(index="from_state", columns="to_state", values="value")
        template = "{:.0f}" if has_truth and max_magnitude >= 10 else "{:.2g}"
        texts = values.map(lambda value, template=template: "" if np.isnan(value) else template.format(value)).replace(
            "-0", "0"
        )
        states = list(map(str, values.index))
        mesh = plot_heat_map(
            axes, values.to_numpy(float), texts.to_numpy(), states, states, vmax=max_magnitude, **style
        )
        axes.set(title=format_label(method), xlabel="To state", ylabel="From state", facecolor="#f1f3f5")
        axes.yaxis.set_label_coords(-0.1, 0.5)
    figure.colorbar(mesh, axes.inset_axes((1.05, 0, 0.04, 1)), label="Error (%)" if has_truth else "Jump rate")
    return figure
