"""Findings about the partition: whether the rows form groups, and the selected k."""

from collections.abc import Iterator

from starhouse.report.findings import groups
from starhouse.report.findings.marts import MartReader
from starhouse.text import format_count
from starhouse_udfs.thresholds import DECISIVE_SCORE_MARGIN


def describe_partition(read_mart: MartReader, vote: str) -> Iterator[str]:
    """Yield sentences on each scope's verdict under `vote`, the groups, the second level and the known labels."""
    if read_mart("scopes").empty and len(funnel := read_mart("filter_funnel")):
        cuts = funnel.query("branch == 'partition' and rows_removed > 0").sort_values("cut_order").itertuples()
        yield f"The cuts leave no row to partition ({'; '.join(f'{cut.cut}: {cut.rows_removed:,}' for cut in cuts)})."
    if (best := read_mart("best_k")).empty or read_mart("scopes").empty:
        return
    selected = best[best.is_chosen].merge(read_mart("scopes"), on="scope_id").sort_values("scope_id")
    first_level = selected[selected.level == 1]
    # The thesis's votes select a k even on noise, so their winner is not evidence of groups.
    clear_phrase = "fall clearly into groups" if vote == "separation" else f"have one winner of the {vote} vote"
    caveat = (
        ""
        if read_mart("star_clusters").columns.empty
        else ", which is another question than whether they hold a cluster"
    )
    for scope in first_level.itertuples():
        features = f" ({scope.feature_set} features, scaling {scope.scaling})" * (len(first_level) > 1)
        rows, choice = (
            f"The {format_count(scope.n_points, 'row')} partitioned{features}",
            f"k = {scope.k}, by {scope.algorithm}",
        )
        votes = read_mart("k_votes").query(f"scope_id == {scope.scope_id} and k != {scope.k}")
        competing_fit = votes.sort_values("scope_score", ascending=False).head(1)
        is_close = vote != "separation" or (competing_fit.scope_score > scope.score - DECISIVE_SCORE_MARGIN).any()
        competing_k = competing_fit.k.max() if vote == "separation" else scope.runner_up_k
        ambiguity = (
            f"k = {competing_k:.0f} comes close" if is_close else "some of the groups may be slices of one cloud"
        )
        yield {
            "clear": f"{rows} {clear_phrase}: {choice}.",
            "ambiguous": f"{rows} give {choice}, but that is ambiguous: {ambiguity}.",
            "edge_of_range": f"{rows} give {choice}, but the best k may lie outside the range; widen k_min to k_max.",
            "no_structure": f"{rows} do not fall into separate groups{caveat}.",
            "imposed": f"{rows} are cut into {choice}, as asked. That is imposed: the vote would not have chosen it.",
        }[scope.verdict]
    yield from groups.describe_groups(read_mart)
    if not (subclusters := read_mart("subclusters")).columns.empty:
        split_count = int((selected[selected.level == 2].k > 1).sum())
        yield (
            f"At the second level, {split_count} of "
            f"{format_count(subclusters.cluster_id.nunique(), 'compact group')} split further, "
            f"giving {format_count(len(subclusters), 'subcluster')} in all."
        )
    if len(external := read_mart("external_indices")):
        for fit in external[external.fit_id.isin(first_level.fit_id.head(1))].itertuples():
            yield (
                f"Against the {format_count(fit.n_labelled, 'known label')}, the adjusted Rand is "
                f"{fit.adjusted_rand:.3f}."
            )
