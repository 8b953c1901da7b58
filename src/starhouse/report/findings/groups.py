"""Findings about the partition's groups: the features used, and the columns that distinguish each group."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from starhouse.report.blocks import format_cell, truncate_text
from starhouse.report.findings.marts import MartReader
from starhouse.text import format_count

MAX_GROUPS = 20  # Groups described, largest first.
MAX_NAMES = 12  # Items in a list within one sentence.
MAX_TRAITS = 3  # Columns mentioned per group.
# The smallest difference that is reported, in standard deviations: a medium effect size in Cohen (1988).
MIN_EFFECT_SIZE = 0.5
PREPROCESSING_SUFFIXES = {"log": " (logarithm)", "date": " (date)", "category": " (category)"}


def describe_groups(read_mart: MartReader) -> Iterator[str]:
    """Yield sentences on the features, the excluded rows and each of the largest groups."""
    if len(features := read_mart("scope_features")) and read_mart("scopes").scaling.eq("auto").any():
        yield from _describe_features(
            features.sort_values("feature_index"), read_mart("scopes").query("scope_id == 1").iloc[0]
        )
    if len(funnel := read_mart("filter_funnel")):
        cuts = funnel.query("branch == 'partition' and rows_removed > 0").sort_values("cut_order")
        if len(cuts):
            causes = "; ".join(f"{truncate_text(cut.cut, 60)}: {cut.rows_removed:,}" for cut in cuts.itertuples())
            yield f"Left out of the groups: {format_count(cuts.rows_removed.sum(), 'row')} ({causes})."
    if len(clusters := read_mart("clusters")) > 1 and len(profiles := read_mart("cluster_profiles")):
        descriptions = describe_traits(profiles)
        for group in clusters.nlargest(MAX_GROUPS, "n_members").sort_values("cluster_id").itertuples():
            size = f"{format_count(group.n_members, 'row')}, {group.share:.0%}".replace(", 0%", ", under 1%")
            yield f"Group {group.cluster_id} ({size}): {descriptions.get(group.cluster_id)}."
        if len(clusters) > MAX_GROUPS:
            yield f"cluster_profiles describes the {format_count(len(clusters) - MAX_GROUPS, 'smaller group')} too."


def describe_traits(profiles: pd.DataFrame) -> dict[Any, str]:
    """Describe each group of `profiles` by the columns in which it differs most, or else by its features' means."""
    descriptions = {}
    for group, rows in profiles.sort_values(["rank", "column_name"]).groupby("cluster_id"):
        distinctive = rows[rows.difference.abs() >= MIN_EFFECT_SIZE].head(MAX_TRAITS)
        feature_rows = rows[rows.is_feature & rows.difference.notna()].head(MAX_TRAITS)
        phrases = "; ".join(map(_describe_trait, (distinctive if len(distinctive) else feature_rows).itertuples()))
        descriptions[group] = phrases or "no one column sets it apart"
    return descriptions


def _describe_trait(row: Any) -> str:
    name = truncate_text(row.column_name, 40)
    if row.kind == "category":
        return f"{name} is {truncate_text(row.level, 40)} in {row.mean:.0%}, against {row.rest_mean:.0%} of the rest"
    if row.kind == "date":
        group_date, rest_date = (str(np.datetime64(int(days // 1), "D")) for days in (row.mean, row.rest_mean))
        return f"{'late' if row.difference > 0 else 'early'} {name}, {group_date} on average against {rest_date}"
    level = "middling" if abs(row.difference) < MIN_EFFECT_SIZE else "high" if row.difference > 0 else "low"
    return f"{level} {name}, {format_cell(row.mean)} on average against {format_cell(row.rest_mean)}".replace(
        "\N{MINUS SIGN}", "-"
    )


def _describe_features(features: pd.DataFrame, scope: pd.Series) -> Iterator[str]:
    is_used = features.weight > 0
    used = features[is_used].drop_duplicates("column_name")
    if len(used):
        names = (
            truncate_text(feature.column_name, 40) + PREPROCESSING_SUFFIXES.get(feature.treatment, "")
            for feature in used.itertuples()
        )
        projected = f", projected on {format_count(scope.n_features, 'principal component')}" * int(
            used.axis.isna().any()
        )
        yield f"Features: {_format_list(names)}{projected}."
    unused = features[~features.column_name.isin(used.column_name)].drop_duplicates("column_name")
    if reasons := [
        f"{_format_list(truncate_text(name, 40) for name in rows.column_name)} ({reason})"
        for reason, rows in unused.groupby("reason", sort=False)
    ]:
        yield f"Not used: {_format_list(reasons, '; ')}."


def _format_list(items: Iterable[str], separator: str = ", ") -> str:
    names = list(items)
    return separator.join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES:,} more" * (len(names) > MAX_NAMES))
