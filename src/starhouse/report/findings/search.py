"""Findings of the search for star clusters."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from tabulate import tabulate

from starhouse.report.findings.marts import MartReader
from starhouse.text import format_count

MAX_LISTED_CLUSTERS = 10  # Rows of the summary table.
COLUMN_FORMATS = {
    "name": "",
    "cluster_class": "",
    "n_members": "",
    "significance": ".1f",
    "ra_deg": ".3f",
    "dec_deg": ".3f",
    "distance_pc": "",
    "flags": "",
}


def format_with_error(value: float, error: float) -> str:
    """Return "value ± error", or "" if either is unknown.

    The error keeps two significant digits if it starts with 1 or 2, and otherwise one. The value is rounded to match.
    """
    if pd.isna(value) or not error > 0:
        return ""
    decimals = -math.floor(math.log10(error / 3))
    return " ± ".join(f"{round(number, decimals):,.{max(decimals, 0)}f}" for number in (value, error))


def format_cluster_table(clusters: pd.DataFrame) -> str:
    """Return a text table of the most significant `clusters`, without its empty columns."""
    rows = clusters.nsmallest(MAX_LISTED_CLUSTERS, "cluster_id")
    rows = rows.assign(distance_pc=list(map(format_with_error, rows.distance_pc, rows.distance_error_pc, strict=True)))
    columns = [name for name in COLUMN_FORMATS if (rows[name].notna() & (rows[name] != "")).any()]
    return tabulate(rows[columns], "keys", showindex=False, floatfmt=[COLUMN_FORMATS[name] for name in columns])


def _summarize_clusters(clusters: pd.DataFrame, settings: Mapping[str, Any]) -> str:
    if clusters.empty:
        return f"The search found no star cluster{' for the target' if settings.get('search_target') else ''}."
    cluster_column = settings.get("cluster_column")
    top_cluster = clusters.loc[clusters.n_members.idxmax() if cluster_column else clusters.cluster_id.idxmin()]
    distance = format_with_error(top_cluster.distance_pc, top_cluster.distance_error_pc)
    tails = f", and {top_cluster.n_tail_members:,} more in its tails" if top_cluster.n_tail_members else ""
    subject = "It is" if len(clusters) == 1 else "The richest is" if cluster_column else "The strongest is"
    return (
        f"{f'The column {cluster_column} gives' if cluster_column else 'The search found'} "
        f"{format_count(len(clusters), 'star cluster')}. "
        f"{subject} {top_cluster['name']}, with "
        f"{format_count(top_cluster.n_members, 'member')}{f' at {distance} pc' * bool(distance)}{tails}."
    )


def _describe_flags(clusters: pd.DataFrame, settings: Mapping[str, Any]) -> Iterator[str]:
    if clusters.empty:
        return
    flags = clusters["flags"].fillna("").astype(str)
    if suspect_count := flags.str.contains("suspect_(?!fit)").sum():
        yield f"{format_count(suspect_count, 'cluster')} may be false: see the flags that start with suspect_."
    if suspect_fit_count := flags.str.contains("suspect_fit").sum():
        yield f"The isochrone fit of {format_count(suspect_fit_count, 'cluster')} is suspect: see suspect_fit_reason."
    if flags.str.contains("unknown_release").any():
        zero_point = "DR3's zero point and " * (settings.get("parallax_zero_point") == "auto")
        yield (
            f"The Gaia release is unknown, so distances take {zero_point}DR2's wider errors. "
            "Give it with --set release=DR3, for example."
        )
    if missing_bias_count := flags.str.contains("missing_parallax_bias").sum():
        yield (
            f"Most members of {format_count(missing_bias_count, 'cluster')} have no "
            "tentative_parallax_bias, so distances "
            "have wider errors. Export the DR4 stars with that column, or set parallax_zero_point."
        )


def describe_search(read_mart: MartReader, settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield sentences on the clusters, their flags, and the checks against a catalogue, a member list and trials."""
    clusters = read_mart("star_clusters")
    yield _summarize_clusters(clusters, settings)
    yield from _describe_flags(clusters, settings)
    if len(funnel := read_mart("filter_funnel")) and len(duplicates := funnel.query("cut == 'copy of another star'")):
        yield (
            f"The search left out {format_count(duplicates.rows_removed.sum(), 'row')} "
            "with another star's very astrometry."
        )
    if not (missed := read_mart("missed_clusters")).columns.empty:
        missed_count = int(missed.is_detectable.sum())
        undetectable_note = f" The file has too few stars of {len(missed) - missed_count:,} more." * (
            len(missed) > missed_count
        )
        new_count = int(clusters.is_new.sum())
        yield (
            f"Not in the catalogue: {new_count}. "
            f"In it and in this field, but not found: {missed_count}.{undetectable_note}"
        )
    elif not settings.get("cluster_column") and len(clusters) and clusters["name"].str.startswith("SH J").any():
        yield (
            "A cluster named SH J... matches nothing in the Messier, NGC or IC lists, but may be known. "
            "To check, run `starhouse fetch hunt.vot --catalogue hunt2024` and repeat this run, or set catalogue=FILE."
        )
    if len(priors := read_mart("prior_matches")) and len(names := priors.prior_name[priors.cluster_id.isna()]):
        yield (
            f"{format_count(len(names), 'row')} of cluster_priors matched no cluster, "
            f"such as {names.fillna('').iloc[0]}: see prior_matches."
        )
    if len(scores := read_mart("member_scores")):
        # A cluster with fewer than search_min_members listed stars in the file cannot be detected.
        scores = scores[scores.n_listed >= min(settings.get("search_min_members", 0), scores.n_listed.max())]
        yield (
            f"Against the member list, the mean F1 over {format_count(len(scores), 'cluster')} is "
            f"{scores.f1.mean():.2f}."
        )
    if len(planted := read_mart("planted_clusters")):
        false_alarm_rate = read_mart("search_false_alarms").query("is_setting").false_alarms_per_search.max()
        yield (
            f"In this field the search recovered {int(planted.is_recovered.sum())} of {len(planted)} planted clusters, "
            f"and raised {false_alarm_rate:.2g} false alarms a search on shuffled stars."
        )
