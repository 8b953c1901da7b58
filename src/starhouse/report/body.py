"""Render every section for which the study has tables."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from starhouse.report import cluster_fields, html
from starhouse.report.blocks import Section
from starhouse.report.study_tables import StudyTables
from starhouse.spark.catalog import Catalog
from starhouse.storage.locations import Location

MAX_CONCURRENT_QUERIES = 3  # Spark queries that run while figures are drawn.


def render_body(
    spark: SparkSession,
    catalog: Catalog,
    study_directory: Location,
    settings: dict[str, Any],
    figure_directory: Path,
    all_clusters: bool,
) -> dict[str, Any]:
    """Save the figures to `figure_directory`, and return the sections' `titles` and `html`.

    With `all_clusters`, also save the diagrams of the star clusters that are not on the page.
    """
    with ThreadPoolExecutor(MAX_CONCURRENT_QUERIES) as executor:
        tables = StudyTables(spark, catalog, study_directory, settings, executor)
        # The slowest query is submitted first, so that it runs while matplotlib is imported.
        sections = _build_sections(tables, cluster_fields.query_cluster_fields(tables), figure_directory, all_clusters)
    return {"titles": [section.title for section in sections], "html": html.render_sections(sections)}


def _build_sections(
    tables: StudyTables, fields: cluster_fields.ClusterFields | None, figure_directory: Path, all_clusters: bool
) -> list[Section]:
    # These imports are deferred because a report that is served from the cache needs no matplotlib.
    from starhouse.report import plotting
    from starhouse.report.sections import (
        bandwidth,
        classification,
        data,
        explorer,
        groups,
        partition,
        search_checks,
        star_clusters,
    )

    figure_writer = plotting.FigureWriter(figure_directory)
    with plotting.use_report_style():
        modules = (search_checks, partition, groups, classification, bandwidth, data)
        builders: list[Any] = [module.prepare_section(tables) for module in modules]
        star_builders = (
            [star_clusters.prepare_section(tables, fields), lambda _: explorer.build_section(fields)] if fields else []
        )
        # The star clusters come first on the page, but are drawn last, since their queries are the slowest.
        other_sections = [build(figure_writer) for build in builders if build]
        sections = [
            section for section in (*(build(figure_writer) for build in star_builders), *other_sections) if section
        ]
        if all_clusters and fields:
            star_clusters.save_remaining_diagrams(tables, figure_writer)
    return sections
