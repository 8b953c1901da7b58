"""The section on the star clusters: two tables, a map, and four diagrams per cluster."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from starhouse.report import cluster_fields, sky_projection
from starhouse.report.blocks import MAX_ROWS, Block, Heading, Note, Section, build_table, truncate_text
from starhouse.report.cluster_fields import (
    MAX_DIAGRAM_FIELD_STARS,
    MAX_DIAGRAM_MEMBERS,
    MAX_DRAWN_CLUSTERS,
    MAX_MAPPED_CLUSTERS,
    ClusterFields,
)
from starhouse.report.plotting import (
    FIELD_COLOUR,
    FIGURE_WIDTH,
    MEMBER_ZORDER,
    TEXT_COLOUR,
    FigureWriter,
    create_panels,
    get_colour,
    plot_points,
)
from starhouse.report.study_tables import StudyTables
from starhouse_udfs.thresholds import MEMBER_PROBABILITY, MIN_LISTED_PROBABILITY

MAX_CLUSTERS_FOR_LARGE_DIAGRAMS = 2  # With at most this many clusters, the diagrams use a 2 by 2 grid.
MAX_BACKGROUND_STARS = 30_000  # Stars sampled for the sky map.
WIDE_FIELD_DEG = 60  # Field radius above which the map shows the whole sky in Galactic coordinates.
DEFAULT_FALSE_ALARM_RATE = "a few false alarms in a million stars"  # Measured in docs/search-method.md.
PROBABILITY_COLOUR_MAP = LinearSegmentedColormap.from_list("probability", ["#f5c242", "#e8743b", "#b5306b", "#27348b"])
COLOUR_SCALE: dict[str, Any] = {"cmap": PROBABILITY_COLOUR_MAP, "vmin": MIN_LISTED_PROBABILITY, "vmax": 1}
ISOCHRONE_COLOUR = "#009e73"
PMRA_LABEL = "μα* (mas/yr)"
PMDEC_LABEL = "μδ (mas/yr)"
ASTROMETRY_COLUMNS = {
    "cluster_id": "Id|d",
    "name": "Name",
    "cluster_class": "Class",
    "is_new": "New",
    "n_members": "Members",
    "significance": "Significance|.1f",
    "ra_deg": "RA (°)|.3f",
    "dec_deg": "Dec (°)|.3f",
    "pmra_mas_yr": f"{PMRA_LABEL}|.2f",
    "pmdec_mas_yr": f"{PMDEC_LABEL}|.2f",
    "parallax_mas": "Parallax (mas)|.3f",
    "parallax_zero_point_mas": "Zero point (mas)|.3f",
    "distance_pc": "Distance (pc)|,.0f",
    "distance_error_pc": "± (pc)|,.0f",
    "half_radius_pc": "Half radius (pc)|.1f",
}
POPULATION_COLUMNS = {
    "cluster_id": "Id|d",
    "name": "Name",
    "object_type": "Type",
    "log_age": "Log age (yr)|.2f",
    "log_age_low": "From|.2f",
    "log_age_high": "To|.2f",
    "extinction_v_mag": "Extinction in V (mag)|.2f",
    "distance_modulus_mag": "Modulus (mag)|.2f",
    "metallicity_dex": "[M/H]|.2f",
    "mass_msun": "Mass (Suns)|,.0f",
    "jacobi_radius_pc": "Jacobi radius (pc)|.1f",
    "sequence_probability": "Sequence probability|.2f",
    "flags": "Flags",
}


def prepare_section(tables: StudyTables, fields: ClusterFields) -> Callable[[FigureWriter], Section]:
    """Submit the queries for the map and the false alarm rate, and return the section's builder."""
    background = tables.submit_query("background_stars", max_rows=MAX_BACKGROUND_STARS)
    false_alarms = tables.submit_query("false_alarms_at_threshold")

    def build_section(figure_writer: FigureWriter) -> Section:
        threshold_note = _describe_threshold(tables.settings["search_significance"], false_alarms())
        return Section(
            "Star clusters",
            list(_build_blocks(figure_writer, fields.clusters(), threshold_note, background(), fields.stars())),
        )

    return build_section


def save_remaining_diagrams(tables: StudyTables, figure_writer: FigureWriter) -> None:
    """Save the diagrams of the clusters after the first MAX_DRAWN_CLUSTERS, which are not on the page."""
    clusters = cluster_fields.query_clusters(tables, after_cluster_id=MAX_DRAWN_CLUSTERS)()
    for start in range(0, len(clusters), MAX_ROWS):
        batch = clusters[start : start + MAX_ROWS]
        stars = cluster_fields.query_cluster_stars(tables, batch, cluster_fields.get_diagram_quotas(batch))()
        for _, cluster in batch.iterrows():
            figure_writer.save_pdf(
                _get_figure_name(cluster.cluster_id),
                _plot_cluster_diagrams(cluster, stars[stars.cluster_id == cluster.cluster_id]),
            )


def _describe_threshold(threshold: float, false_alarms: pd.DataFrame) -> Note:
    rate = (
        f"In trials on this field, that let through "
        f"{false_alarms.false_alarms_per_search.max():.2g} false alarms a search."
        if len(false_alarms)
        else f"At the default threshold, shuffled real fields give {DEFAULT_FALSE_ALARM_RATE}; "
        "`search_trials` measures this one."
    )
    return Note(f"A cluster needs a significance of {threshold:g}. {rate}")


def _build_blocks(
    figure_writer: FigureWriter,
    clusters: pd.DataFrame,
    threshold_note: Note,
    background: pd.DataFrame,
    stars: pd.DataFrame,
) -> Iterator[Block]:
    drawn_clusters = clusters[clusters.cluster_id <= MAX_DRAWN_CLUSTERS]
    stars = cluster_fields.apply_quotas(stars, cluster_fields.get_diagram_quotas(drawn_clusters))
    if clusters.empty:
        yield Note("The search found no star cluster.")
    else:
        yield build_table(
            "star_clusters", clusters, ASTROMETRY_COLUMNS, anchors=map(_get_figure_name, drawn_clusters.cluster_id)
        )
        if clusters.significance.notna().any():
            yield threshold_note
        yield build_table(
            "star_clusters", clusters, POPULATION_COLUMNS, anchors=map(_get_figure_name, drawn_clusters.cluster_id)
        )
    if not background.empty:
        caption = "The whole field, with the clusters in colour and numbered as in the table."
        if len(background) == MAX_BACKGROUND_STARS:
            caption += f" The stars are a random {MAX_BACKGROUND_STARS:,}."
        if len(clusters) == MAX_MAPPED_CLUSTERS:
            caption += f" The {MAX_MAPPED_CLUSTERS:,} most significant clusters are marked."
        yield figure_writer.render_picture("sky_map", _plot_field_map(clusters, background, stars), caption)
    if len(clusters) > MAX_DRAWN_CLUSTERS:
        yield Note(
            f"The {MAX_DRAWN_CLUSTERS} most significant clusters are drawn below. "
            "`starhouse report --all-clusters` saves the same figure for each of the others."
        )
    for _, cluster in drawn_clusters.iterrows():
        cluster_stars = stars[stars.cluster_id == cluster.cluster_id]
        yield Heading(
            f"{cluster.cluster_id}. {truncate_text(cluster['name'], 80)}", _get_figure_name(cluster.cluster_id)
        )
        figure = _plot_cluster_diagrams(
            cluster, cluster_stars, is_large=len(clusters) <= MAX_CLUSTERS_FOR_LARGE_DIAGRAMS
        )
        yield figure_writer.render_picture(
            _get_figure_name(cluster.cluster_id), figure, _format_caption(cluster, cluster_stars)
        )


def _get_figure_name(cluster_id: int) -> str:
    return f"star_cluster_{cluster_id}"


def _format_caption(cluster: pd.Series, stars: pd.DataFrame) -> str:
    listed_count = stars.probability.count()
    field_count = len(stars) - listed_count
    distance = "" if pd.isna(cluster.distance_pc) else f" at {cluster.distance_pc:,.0f} pc"
    significance = "" if pd.isna(cluster.significance) else f", significance {cluster.significance:.1f}"
    listed_article = "a random" if listed_count == MAX_DIAGRAM_MEMBERS else "the"
    field_article = "a random" if field_count == MAX_DIAGRAM_FIELD_STARS else "the"
    return (
        f"{cluster.n_members:,} members{distance}{significance}. "
        f"In colour, {listed_article} {listed_count:,} stars with a probability of "
        f"{MIN_LISTED_PROBABILITY} or more; in grey, {field_article} {field_count:,} "
        "other stars within twice the radius that holds 90% of the members."
        + (" The line is the fitted isochrone." if _is_fitted(cluster) else "")
    )


def _is_fitted(cluster: pd.Series) -> bool:
    return cluster.isochrone_g_mag is not None


def _format_title(cluster: pd.Series) -> str:
    name = truncate_text(cluster["name"], 50)
    if not _is_fitted(cluster):
        return name
    return (
        f"{name}:  log age {cluster.log_age:.2f},  extinction {cluster.extinction_v_mag:.2f} mag,  "
        f"{cluster.distance_pc:,.0f} pc"
    )


def _plot_cluster_diagrams(cluster: pd.Series, stars: pd.DataFrame, is_large: bool = False) -> Figure:
    """Plot members over field stars: sky position, proper motion, parallax-magnitude and colour-magnitude."""
    east, north = sky_projection.compute_offsets(stars.ra_deg, stars.dec_deg, (cluster.ra_deg, cluster.dec_deg))
    stars = stars.assign(east=east, north=north)
    field, members = stars[stars.probability.isna()], stars.dropna(subset="probability").sort_values("probability")
    margins = {"left": 0.65, "right": 0.72, "top": 0.58, "column_gap": 0.8 if is_large else 0.62}
    figure, (sky_axes, motion_axes, parallax_axes, colour_axes) = create_panels(
        4, 2 if is_large else 4, None, **margins
    )
    views = {
        sky_axes: ("east", "north", "Sky", "East of centre (°)", "North of centre (°)"),
        motion_axes: ("pmra_mas_yr", "pmdec_mas_yr", "Proper motion", PMRA_LABEL, PMDEC_LABEL),
        parallax_axes: ("parallax_mas", "g_mag", "Parallax", "Parallax (mas)", "G (mag)"),
        colour_axes: ("bp_rp_mag", "g_mag", "Colour and magnitude", "BP \N{MINUS SIGN} RP (mag)", "G (mag)"),
    }
    size = np.clip(90 / np.sqrt(len(members) + 1), 1.5, 12) * (2.2 if is_large else 1)
    for axes, (x, y, title, x_label, y_label) in views.items():
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        plot_points(
            axes, field[x], field[y], 1.2 if len(field) > 1000 and not is_large else 2, FIELD_COLOUR, alpha=0.55
        )
        markers = axes.scatter(members[x], members[y], size, members.probability, linewidths=0, **COLOUR_SCALE)
        markers.set_zorder(MEMBER_ZORDER)
        markers.set_rasterized(len(members) > 200)
        if stars[[x, y]].dropna().empty:
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "no photometry\nin the data", ha="center", va="center", transform=axes.transAxes)

    figure.suptitle(_format_title(cluster), y=1 - 0.06 / figure.get_figheight(), fontweight="bold", parse_math=False)
    if _is_fitted(cluster):
        # The limits are fixed first, so that the isochrone does not extend them.
        colour_axes.set(xlim=colour_axes.get_xlim(), ylim=colour_axes.get_ylim())
        colour_axes.plot(
            cluster.isochrone_bp_rp_mag, cluster.isochrone_g_mag, color=ISOCHRONE_COLOUR, linewidth=0.9, zorder=4
        )

    half_range = 1.04 * max(np.hypot(east, north).max(initial=0), 1e-3)
    sky_axes.set(xlim=(half_range, -half_range), ylim=(-half_range, half_range), aspect="equal")
    motion_offsets = np.hypot(members.pmra_mas_yr - cluster.pmra_mas_yr, members.pmdec_mas_yr - cluster.pmdec_mas_yr)
    _set_square_limits(
        motion_axes, cluster.pmra_mas_yr, cluster.pmdec_mas_yr, np.fmax(6 * motion_offsets.quantile(0.9), 1)
    )
    half_range = np.fmax(5 * (members.parallax_mas - cluster.parallax_mas).abs().quantile(0.95), 0.2)
    parallax_axes.set_xlim(cluster.parallax_mas - half_range, cluster.parallax_mas + half_range)
    parallax_axes.invert_yaxis()
    colour_axes.invert_yaxis()
    box = colour_axes.get_position()
    colour_bar_axes = figure.add_axes((box.x1 + 0.1 / FIGURE_WIDTH, box.y0, 0.07 / FIGURE_WIDTH, box.height))
    ticks = [MIN_LISTED_PROBABILITY, MEMBER_PROBABILITY, 1]
    figure.colorbar(markers, colour_bar_axes, ticks=ticks, label="Membership probability").outline.set_visible(False)
    return figure


def _set_square_limits(axes: Axes, x: float, y: float, half_range: float) -> None:
    axes.set(xlim=(x - half_range, x + half_range), ylim=(y - half_range, y + half_range), aspect="equal")


def _plot_field_map(clusters: pd.DataFrame, background: pd.DataFrame, stars: pd.DataFrame) -> Figure:
    centre = sky_projection.compute_mean_direction(background.ra_deg, background.dec_deg)
    is_wide = (
        np.hypot(*sky_projection.compute_offsets(background.ra_deg, background.dec_deg, centre)).max() > WIDE_FIELD_DEG
    )
    # Proper motions in widely separated directions are not comparable, so a wide field has no such panel.
    figure, grid = create_panels(1, 1, 4.5, right=0.3) if is_wide else create_panels(2, 2, None)
    sky_axes, motion_axes = grid[0], grid[-1]

    def get_sky_coordinates(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        if is_wide:
            return (rows.l_deg.to_numpy() + 180) % 360 - 180, rows.b_deg.to_numpy()
        return sky_projection.compute_offsets(rows.ra_deg, rows.dec_deg, centre)

    def get_proper_motions(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return rows.pmra_mas_yr.to_numpy(), rows.pmdec_mas_yr.to_numpy()

    for axes, get_coordinates in zip(grid, (get_sky_coordinates, get_proper_motions), strict=False):
        plot_points(
            axes, *get_coordinates(background), 1.3 if len(background) > 3000 else 2.2, FIELD_COLOUR, alpha=0.55
        )
        for cluster_id, members in stars[stars.probability >= MEMBER_PROBABILITY].groupby("cluster_id"):
            plot_points(axes, *get_coordinates(members), 2.4, get_colour(cluster_id - 1))
        x, y = get_coordinates(clusters)
        axes.plot(
            x[MAX_DRAWN_CLUSTERS:],
            y[MAX_DRAWN_CLUSTERS:],
            "o",
            color=TEXT_COLOUR,
            markerfacecolor="none",
            markeredgewidth=0.6,
        )
        for cluster_id, *position in zip(clusters.cluster_id.head(MAX_DRAWN_CLUSTERS), x, y, strict=False):
            label_box = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": get_colour(cluster_id - 1)}
            axes.annotate(
                str(cluster_id), tuple(position), (7, 7), textcoords="offset points", size=8, bbox=label_box, zorder=5
            )

    if is_wide:
        sky_axes.set(xlim=(180, -180), ylim=(-90, 90), xticks=range(-180, 181, 60), yticks=range(-90, 91, 30))
        sky_axes.set(title="Sky", xlabel="Galactic longitude (°)", ylabel="Galactic latitude (°)")
        return figure
    sky_axes.set(title=f"Sky, about RA {centre[0]:.2f}°, Dec {centre[1]:+.2f}°", xlabel="East (°)", ylabel="North (°)")
    sky_axes.set_aspect("equal", adjustable="datalim")
    sky_axes.invert_xaxis()
    # The limits include the central 94% of the field on each axis, and every numbered cluster.
    corners = np.c_[
        np.quantile(get_proper_motions(background), [0.03, 0.97], axis=1).T,
        get_proper_motions(clusters.head(MAX_DRAWN_CLUSTERS)),
    ]
    midpoint = (corners.min(axis=1) + corners.max(axis=1)) / 2
    _set_square_limits(motion_axes, midpoint[0], midpoint[1], 0.6 * np.ptp(corners, axis=1).max() + 1)
    motion_axes.set(title="Proper motion", xlabel=PMRA_LABEL, ylabel=PMDEC_LABEL)
    return figure
