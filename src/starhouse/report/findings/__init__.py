"""A study's findings as sentences, printed at the end of a run and at the top of its report."""

import textwrap
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from starhouse import ingestion
from starhouse.pipeline.run_log import Run
from starhouse.report.findings import partition, search
from starhouse.report.findings.marts import MartReader, create_mart_reader
from starhouse.storage.warehouse import Warehouse
from starhouse.text import format_count


def format_summary_tables(warehouse: Warehouse, run: Run) -> str:
    """Return a text table of the most significant star clusters, followed by the path and names of the marts."""
    parts = []
    if len(clusters := create_mart_reader(warehouse, run)("star_clusters")):
        parts.append(search.format_cluster_table(clusters))
    mart_names = warehouse.list_marts(run.study)
    parts.append(f"Tables: {warehouse.get_schema_path(run.study)}\n{textwrap.fill(', '.join(mart_names), 100)}")
    return "\n" + "\n\n".join(parts)


def describe_findings(warehouse: Warehouse, run: Run) -> list[str]:
    """Return the findings of each step of `run`, then any quality warnings and stale tables."""
    read_mart = create_mart_reader(warehouse, run)
    sentences = []
    if (manifest := ingestion.read_manifest(warehouse, run.dataset)) and manifest.release == "SIM":
        sentences.append("These data are simulated.")
    describers: dict[str, Callable[[MartReader], Iterator[str]]] = {
        "search": partial(search.describe_search, settings=run.settings),
        "partition": partial(partition.describe_partition, vote=run.settings["vote"]),
        "classify": _describe_classification,
        "bandwidth": _describe_bandwidth,
    }
    for step, describe_step in describers.items():
        if step in run.settings["steps"]:
            sentences += describe_step(read_mart)
    for check in read_mart("quality_results").itertuples():
        if not check.success:
            sentences.append(f"Quality warning: {check.description or check.expectation} ({check.details}).")
    if run.stale_tables:
        sentences.append(f"Stale after a run of only some models: {', '.join(run.stale_tables)}.")
    return sentences


def _describe_classification(read_mart: MartReader) -> Iterator[str]:
    if len(metrics := read_mart("classifier_metrics")):
        for best in metrics.query("is_chosen and average == 'macro'").itertuples():
            yield (
                f"Cross-validation chose {best.algorithm}. On {format_count(best.n_rows, 'test row')} its accuracy is "
                f"{best.accuracy:.3f}, and its mean F1 over the classes {best.f1:.3f}."
            )


def _describe_bandwidth(read_mart: MartReader) -> Iterator[str]:
    for method in read_mart("traffic_methods").itertuples():
        error = method.max_bandwidth_error
        yield (
            f"By {method.method}, the trace has {format_count(method.n_states, 'state')}, with a mean rate of "
            f"{method.mean_rate:.5g} and a peak of {method.peak_rate:.5g}"
            + (f"; its effective bandwidth is within {error:.1%} of the true one." if pd.notna(error) else ".")
        )
