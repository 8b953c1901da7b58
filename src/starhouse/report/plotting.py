"""The figures' shared style, layout helpers, and output as page images and PDF files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from PIL import Image

from starhouse.report import fonts
from starhouse.report.blocks import Picture

FIGURE_WIDTH = 10.0  # Inches. Scaled to a journal's full width of 7 inches, the smallest text is still 6 points.
PAGE_DPI = 170  # Resolution of the images on the page.
CSS_DPI = 108  # CSS pixels per inch of a figure.
PRINT_DPI = 300  # Resolution of the rasterized layers in a PDF.
# Members are drawn above field stars but below the axes, so that a PDF has one raster for both. Each costs 0.1 s.
MEMBER_ZORDER = 2.1
TEXT_COLOUR = "#1c2430"
MUTED_COLOUR = "#66707e"  # Axes, ticks and reference lines.
FIELD_COLOUR = "#9aa3ae"  # Field stars and noise.
# Okabe & Ito's colour-blind-safe palette, followed by colours from Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#44aa99")
# Groups have a separate palette, so that a group is not confused with the star cluster of the same id.
GROUP_COLOURS = ("#ee3377", "#6a3d9a", "#ccbb44", "#117733", "#33bbee", "#8c510a", "#ee8866", "#aa4499", "#77aadd")
STYLE = {
    "text.parse_math": False,  # A user's label may contain dollar signs.
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Automatic positioning would measure every tick label.
    "axes.edgecolor": MUTED_COLOUR,
    "axes.linewidth": 0.7,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals reject Type 3 fonts.
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), TEXT_COLOUR),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED_COLOUR),
}


@dataclass
class FigureWriter:
    """Saves figures as PDF files in `directory`."""

    directory: Path

    def render_picture(self, name: str, figure: Figure, caption: str) -> Picture:
        """Save `figure` as a PDF file, and return it as a block for the page."""
        self.save_pdf(name, figure)
        canvas, image = FigureCanvasAgg(figure), io.BytesIO()
        canvas.draw()
        Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3]).save(image, "webp", quality=82, method=2)
        width, height = (round(inches * CSS_DPI) for inches in figure.get_size_inches())
        return Picture(name, caption, image.getvalue(), (width, height))

    def save_pdf(self, name: str, figure: Figure) -> None:
        """Save `figure` as `name`.pdf."""
        figure.savefig(self.directory / f"{name}.pdf", dpi=PRINT_DPI, metadata={"Creator": "starhouse", "Title": name})


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply STYLE and the font subset, and suppress warnings about missing glyphs, within the context."""
    with (
        matplotlib.style.context(["default", STYLE, {"font.family": fonts.register_font_families()}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_panels(
    panel_count: int, column_count: int, height: float | None, **overrides: float
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `panel_count` axes, in a grid of `column_count` columns.

    `height` is that of one panel, or None for square panels. `overrides` replace the default figure width, margins and
    gaps. All lengths are in inches. The layout is explicit because a layout engine would double the drawing time.
    """
    inches = {
        "width": FIGURE_WIDTH,
        "left": 0.7,
        "right": 0.15,
        "top": 0.35,
        "bottom": 0.5,
        "column_gap": 0.75,
        "row_gap": 0.8,
    } | overrides
    row_count = -(-panel_count // column_count)
    width = (
        inches["width"] - inches["left"] - inches["right"] - (column_count - 1) * inches["column_gap"]
    ) / column_count
    height = height or width
    figure_height = inches["top"] + inches["bottom"] + row_count * height + (row_count - 1) * inches["row_gap"]
    figure = Figure((inches["width"], figure_height), dpi=PAGE_DPI)
    for row, column in (divmod(index, column_count) for index in range(panel_count)):
        left = inches["left"] + column * (width + inches["column_gap"])
        top = figure_height - inches["top"] - row * (height + inches["row_gap"])
        axes = figure.add_axes(
            (left / inches["width"], (top - height) / figure_height, width / inches["width"], height / figure_height)
        )
        axes.locator_params(nbins=4 if width < 2 else 5 if width < 3 else 7, steps=[1, 2, 5, 10])
        axes.xaxis.set_label_coords(0.5, -0.3 / height)
        axes.yaxis.set_label_coords(-(inches["left"] - 0.24) / width, 0.5)
    return figure, figure.axes


def add_legend(figure: Figure, axes: Axes) -> None:
    """Add the legend of `axes` at the top right of `figure`."""
    figure.legend(*axes.get_legend_handles_labels(), loc="upper right", ncols=6, borderaxespad=0.1, columnspacing=1.2)


def set_log_x_axis(axes: Axes) -> None:
    """Make the x axis logarithmic, with plain labels: the default ones need mathtext, which STYLE disables."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.locator_params(axis="x", numticks=4)


def plot_points(axes: Axes, x: Any, y: Any, size: float, colour: str, **style: Any) -> None:
    """Plot points of one colour, `size` points in diameter. They are rasterized to keep the PDF small."""
    axes.plot(x, y, "o", markersize=size, markeredgewidth=0, color=colour, rasterized=True, **style)


def plot_heat_map(
    axes: Axes, values: np.ndarray, texts: np.ndarray, row_labels: list[str], column_labels: list[str], **style: Any
) -> Any:
    """Plot `values`, of shape (rows, columns), and return the mesh. Up to 15 by 15 cells are labelled with `texts`."""
    mesh = axes.pcolormesh(
        np.ma.masked_invalid(values), edgecolors="white", linewidth=0.5 * (len(row_labels) < 30), **style
    )
    font_size = min(9, 4.5 + 30 / max(values.shape))
    for axis, labels in ((axes.xaxis, column_labels), (axes.yaxis, row_labels)):
        step = -(-len(labels) // 40)
        axis.set_ticks(np.arange(0, len(labels), step) + 0.5, labels[::step], fontsize=font_size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    if max(values.shape) <= 15:
        for (row, column), text in np.ndenumerate(texts):
            if text:
                red, green, blue, _ = mesh.to_rgba(values[row, column])
                text_colour = "white" if 0.3 * red + 0.6 * green + 0.1 * blue < 0.5 else TEXT_COLOUR
                axes.text(
                    column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=font_size, color=text_colour
                )
    return mesh


def get_group_colour(group: int) -> str:
    """Return the colour of the partition's group with id `group`."""
    return get_colour(group, GROUP_COLOURS)


def get_colour(index: int, palette: tuple[str, ...] = COLOURS) -> str:
    """Return colour `index` of `palette`: grey if negative, and beyond the palette a hue at the golden angle."""
    if index < len(palette):
        return palette[index] if index >= 0 else FIELD_COLOUR
    return to_hex(tuple(hsv_to_rgb((index * 0.381966 % 1, 0.7, 0.6 + 0.15 * (index % 3)))))
