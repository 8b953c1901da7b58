"""The section on the groups of the selected fit: tables, the 3D view and the silhouette plot."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from starhouse.report import axis_selection
from starhouse.report.blocks import (
    MAX_ROWS,
    QUERY_ROW_LIMIT,
    Block,
    Heading,
    Note,
    ScatterView,
    Section,
    build_table,
    format_cell,
    truncate_text,
)
from starhouse.report.findings.groups import describe_traits
from starhouse.report.plotting import TEXT_COLOUR, FigureWriter, create_panels, get_group_colour, plot_points
from starhouse.report.study_tables import StudyTables
from starhouse_udfs.thresholds import MEMBER_PROBABILITY

MAX_POINTS = 15_000  # Rows sampled for the scatter plots.
MAX_SILHOUETTES = 20_000  # Rows sampled for the silhouette plot.
MIN_POINTS_PER_GROUP = 30  # Expected rows sampled from a small group.
MIN_OPACITY = 0.2  # Opacity of the most dispersed groups in the 3D view.
MAX_FEATURES = 10  # Axes offered in the 3D view.
MAX_CENTRES = 6  # Columns of feature means in a table.
MAX_RANK = 50  # Rank of the last row of cluster_profiles that is read per group.
SUBGROUP_COLUMNS = {
    "cluster_id": "Group|d",
    "subcluster_id": "Subgroup|d",
    "algorithm": "Algorithm",
    "verdict": "Verdict",
}
OVERLAP_COLUMNS = {
    "name": "Star cluster",
    "group": "Falls in",
    "n_members": "Stars",
    "share": "Share of the cluster|.0%",
}
SUMMARY_COLUMNS = {"n_members": "Members", "share": "Share|.1%", "dispersion": "Dispersion|.2f"}
PREPROCESSING_COLUMNS = {"feature": "Feature", "treatment": "Treatment", "reason": "Left out, because"}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the partition step did not run."""
    if not tables.has_tables("clusters", "cluster_members", "int_partition__points", "scope_features"):
        return None
    groups = tables.submit_query("groups", max_rows=QUERY_ROW_LIMIT)
    features = tables.submit_query("features")
    points = tables.submit_query("sampled_points", max_rows=MAX_POINTS, min_rows_per_group=MIN_POINTS_PER_GROUP)
    silhouettes = tables.submit_query("sampled_silhouettes", max_rows=MAX_SILHOUETTES)
    profiles = tables.submit_query("group_profiles", max_rank=MAX_RANK, max_groups=MAX_ROWS)
    subgroups = tables.submit_query("subgroups", max_rows=QUERY_ROW_LIMIT)
    # With an id_column, point_id is not the star's source_id, so the tables cannot be joined.
    overlaps = (
        pd.DataFrame
        if tables.settings.get("id_column")
        else tables.submit_query(
            "star_clusters_by_group", member_probability=MEMBER_PROBABILITY, max_rows=QUERY_ROW_LIMIT
        )
    )

    def build_blocks(figure_writer: FigureWriter) -> Iterator[Block]:
        yield build_table(
            "clusters",
            groups(),
            {"cluster_id": "Group|d"} | SUMMARY_COLUMNS | _get_centre_columns(groups(), features()),
        )
        if len(groups()) > 1 and not profiles().empty:
            described = groups().assign(traits=groups().cluster_id.map(describe_traits(profiles())))
            yield build_table("cluster_profiles", described, {"cluster_id": "Group|d", "traits": "What sets it apart"})
        if tables.settings.get("scaling") == ["auto"]:
            yield build_table("scope_features", features(), PREPROCESSING_COLUMNS)
        if points().empty:
            return
        axes = _describe_axes(points(), features())
        axes = axes.iloc[axis_selection.rank_axes(points()[axes.column].to_numpy(), points().cluster_id.to_numpy())]
        sample_note = f" A sample of {MAX_POINTS:,} rows, which favours small groups." * (len(points()) == MAX_POINTS)
        if len(axes) > 1:
            hint = f"Drag to {'turn it' if len(axes) > 2 else 'zoom'}, and untick a group to hide it."
            yield ScatterView(hint + sample_note, _serialize_scatter_view(points(), axes, groups()))
        caption = f"The groups in {' and '.join(axes.title[:2])}." + sample_note
        if not silhouettes().empty:
            caption += (
                " Beside them, each sampled row's silhouette: near 1 it lies well inside its group, and below 0 it is "
                "nearer another. The dashed line is the mean."
            )
            if len(groups()) == 1 < silhouettes().cluster_id.nunique():
                caption += " These are the groups of the best fit that was turned down."
        yield figure_writer.render_picture(
            "groups_and_silhouettes", _plot_groups_and_silhouettes(points(), axes, silhouettes()), caption
        )
        if len(groups()) > 1 and not overlaps().empty:
            yield Heading("Star clusters by group")
            yield Note("Groups and star clusters are numbered and coloured apart. This is how they overlap.")
            names = [
                "none: cut before the fit" if pd.isna(group_id) else f"Group {group_id:.0f}"
                for group_id in overlaps().cluster_id
            ]
            yield build_table("star_cluster_members", overlaps().assign(group=names), OVERLAP_COLUMNS)
        if not subgroups().empty:
            yield Heading("Second level")
            yield Note("Each compact group was swept again on its own. Shares and dispersions are relative to it.")
            yield build_table(
                "subclusters",
                subgroups(),
                SUBGROUP_COLUMNS | SUMMARY_COLUMNS | _get_centre_columns(subgroups(), features()),
            )

    return lambda figure_writer: Section("Groups", list(build_blocks(figure_writer)))


def _get_centre_columns(groups: pd.DataFrame, features: pd.DataFrame) -> dict[str, str]:
    """Return the titles of the columns of feature means, which are in feature order."""
    columns = [name for name in groups if name.startswith("centre_")][:MAX_CENTRES]
    names = features.drop_duplicates("column_name").query("not is_text").column_name
    pairs = zip(columns, names, strict=False)
    return {column: f"Mean {truncate_text(name, 30)}|" for column, name in pairs}


def _describe_axes(points: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """Return each varying feature's `column` and `title`, and the `offset` and `factor` that restore its units."""
    is_rotated = features.axis.isna().all()
    features = features if is_rotated else features.dropna(subset="axis").astype({"axis": int})
    indices = features.feature_index if is_rotated else features.axis
    axes = pd.DataFrame({"column": "f" + indices.astype(str)})
    if is_rotated:
        axes = axes.assign(title="component " + indices.astype(str), offset=0.0, factor=1.0)
    else:
        factor = features.scale / features.weight.where(features.weight != 0, 1)
        titles = [_format_axis_title(feature) for feature in features.itertuples()]
        axes = axes.assign(title=titles, offset=features.centre, factor=factor)
    varying = axes[[name in points and points[name].any() for name in axes.column]]
    return (axes.head(1) if varying.empty else varying).head(MAX_FEATURES)


def _compute_rms_radii(points: pd.DataFrame, axes: pd.DataFrame) -> pd.Series:
    """Return the root-mean-square radius of each plotted group."""
    return points.groupby(points.cluster_id.clip(upper=MAX_ROWS))[list(axes.column)].var(ddof=0).sum(axis=1) ** 0.5


def _format_axis_title(feature: Any) -> str:
    name, preprocessing = truncate_text(feature.feature, 30), feature.treatment
    if preprocessing == "log":
        return f"ln({name} + {format_cell(feature.log_offset)})"
    return f"{name}, in days since 1970" if preprocessing == "date" else name


def compute_ticks(midpoint: float, half_range: float) -> dict[str, list]:
    """Return Plotly's ticks for round values within `half_range` of `midpoint`, in thousandths of `half_range`."""
    values = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(midpoint - half_range, midpoint + half_range))
    decimals = max(0, -int(np.floor(np.log10(1.01 * (values[1] - values[0])))))
    values = values[abs(values - midpoint) <= abs(half_range)]
    return {
        "tickvals": np.rint((values - midpoint) / (half_range or 1) * 1000).tolist(),
        "ticktext": [format_cell(value, f"z,.{decimals}f") for value in values],
    }


def _serialize_scatter_view(points: pd.DataFrame, axes: pd.DataFrame, groups: pd.DataFrame) -> dict:
    """Return the data of the 3D view.

    All axes share one scale, thousandths of the widest half range, which preserves the shapes in the fitted space.
    """
    values = points[axes.column].to_numpy()
    low, high = np.quantile(values, [0.002, 0.998], axis=0)
    midpoint, half_range = (low + high) / 2, (high - low).max() / 2 or 1.0
    coordinates = np.clip(np.rint((values - midpoint) / half_range * 1000), -99_999, 99_999).astype(int)
    sizes = dict(zip(groups.cluster_id, groups.n_members, strict=True))
    group_ids, group_indices = np.unique(points.cluster_id.clip(upper=MAX_ROWS), return_inverse=True)
    # A dispersed group is more transparent, so that it does not hide compact groups inside it.
    radii = _compute_rms_radii(points, axes.head(3))
    opacities = (radii.quantile(0.25) / radii).fillna(1).clip(MIN_OPACITY, 1)
    names = {-1: "Noise", MAX_ROWS: "All others"}
    return {
        "axes": [
            {"title": axis.title} | compute_ticks(axis.offset + axis.factor * centre, axis.factor * half_range)
            for axis, centre in zip(axes.itertuples(), midpoint, strict=True)
        ],
        "columns": coordinates.T.tolist(),
        "groupIndices": group_indices.tolist(),
        "groups": [
            {
                "name": names.get(group_id, f"Group {group_id}"),
                "size": "" if group_id in names else format_cell(sizes.get(group_id)),
                "colour": get_group_colour(group_id),
                "opacity": round(opacities[group_id], 2),
            }
            for group_id in group_ids.tolist()
        ],
    }


def _plot_groups_and_silhouettes(points: pd.DataFrame, axes: pd.DataFrame, silhouettes: pd.DataFrame) -> Figure:
    figure, grid = create_panels(1 if silhouettes.empty else 2, 2, 3.4, left=0.8, column_gap=0.85)
    coordinates = [axis.offset + axis.factor * points[axis.column] for axis in axes.head(2).itertuples()]
    titles = list(axes.title)
    if len(coordinates) == 1:
        coordinates, titles = [*coordinates, points.cluster_id], [*titles, "Group"]
        grid[0].locator_params(axis="y", integer=True, min_n_ticks=1)
    rows_by_group = points.groupby(points.cluster_id.clip(upper=MAX_ROWS)).groups
    for group in (
        _compute_rms_radii(points, axes.head(2)).sort_values(ascending=False).index
    ):  # Compact groups are drawn last.
        rows = rows_by_group[group]
        plot_points(
            grid[0],
            coordinates[0][rows],
            coordinates[1][rows],
            1.6 if len(points) > 2000 else 3.5,
            get_group_colour(group),
            alpha=0.7,
        )
    grid[0].set(title="Groups", xlabel=titles[0], ylabel=titles[1])
    if silhouettes.empty:
        return figure

    top, tick_labels = 0.0, {}
    total_weight = silhouettes.weight.sum()
    for group, rows in silhouettes.sort_values("silhouette", ascending=False).groupby("cluster_id"):
        edges, widths = top + np.r_[0, rows.weight.cumsum()], np.r_[rows.silhouette, 0]
        grid[1].fill_betweenx(edges, widths, step="post", color=get_group_colour(group), linewidth=0)
        if edges[-1] - top > total_weight / 40:
            tick_labels[(top + edges[-1]) / 2] = str(group)
        top = edges[-1] + total_weight / 200
    mean = np.average(silhouettes.silhouette, weights=silhouettes.weight)
    grid[1].axvline(mean, color=TEXT_COLOUR, linewidth=0.8, linestyle="--")
    grid[1].set_yticks(list(tick_labels), list(tick_labels.values()))
    grid[1].set(title=f"Silhouettes: mean {mean:.2f}", xlabel="Silhouette", ylabel="Group", ylim=(top, 0))
    grid[1].set_xlim(min(silhouettes.silhouette.min(), 0) - 0.05, 1)
    return figure
