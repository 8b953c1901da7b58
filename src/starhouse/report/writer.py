"""Write a study's report directory: report.html and figures/."""

import hashlib
import json
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

from starhouse.pipeline import run_log
from starhouse.pipeline.context import RunContext
from starhouse.report import body, findings, html, provenance, required_columns
from starhouse.report.blocks import truncate_text
from starhouse.spark.conf import QueryHints
from starhouse.storage import delta, files, ownership
from starhouse.storage.locations import Location
from starhouse.storage.warehouse import RAW_SCHEMA
from starhouse.writers import redaction
from starhouse_udfs.errors import NotFoundError

PAGE_NAME = ownership.REPORT_PAGE
FIGURES_NAME = ownership.REPORT_FIGURES
BODY_NAME = "body.json"
MAX_FINDINGS = 100  # Sentences on the page.
MAX_FILES = 50  # Input files listed on the page.
MAX_TEXT_LENGTH = 1000  # Characters per finding or setting.


def write_report(
    context: RunContext,
    study: str,
    sentences: list[str] | None = None,
    all_clusters: bool = False,
) -> Location:
    """Write the study's report and return the path of its page. The caller must hold the write lock.

    `sentences` are the findings, if the caller has already computed them. With `all_clusters`, a figure is saved for
    every star cluster. Spark starts only if the cached body is out of date.
    """
    warehouse = context.warehouse
    run = run_log.read_last_run(warehouse, study)
    if run is None:
        raise NotFoundError(f"The ledger has no finished run of {study}; run the study again.")
    directory = warehouse.get_report_directory(study)
    ownership.check_report(directory)
    required_columns.check_required_columns(warehouse, study)
    body_directory = _get_or_render_body(context, run, all_clusters)
    sentences = findings.describe_findings(warehouse, run) if sentences is None else sentences
    page = html.render_template(
        "report.html",
        run=run,
        finished=datetime.fromisoformat(run.finished_at),
        findings=[truncate_text(sentence, MAX_TEXT_LENGTH) for sentence in sentences[:MAX_FINDINGS]],
        body=json.loads((body_directory / BODY_NAME).read_text()),
        settings={key: _format_setting(value) for key, value in sorted(redaction.redact_settings(run).items())},
        changed_settings={key: _format_setting(value) for key, value in provenance.find_changed_settings(run).items()},
        glossary=provenance.get_glossary(run),
        inputs=(inputs := provenance.list_input_files(warehouse, run)),
        max_files=MAX_FILES,
        command=provenance.format_command(run, inputs),
        has_stars="stars" in run.table_versions,
    )
    figure_names = [figure.name for figure in (body_directory / FIGURES_NAME).iterdir()]
    ownership.check_report(directory, figure_names)
    with tempfile.TemporaryDirectory(dir=body_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "report")
        shutil.copytree(body_directory / FIGURES_NAME, staging_directory / FIGURES_NAME)
        (staging_directory / PAGE_NAME).write_text(page, encoding="utf-8")
        ownership.remove_report(directory)
        (directory / FIGURES_NAME).mkdir(parents=True, exist_ok=True)
        # The page is moved last, so that it never exists without its figures.
        for name in (*(f"{FIGURES_NAME}/{name}" for name in figure_names), PAGE_NAME):
            files.move_path(staging_directory / name, directory / name)
    return directory / PAGE_NAME


def _get_or_render_body(context: RunContext, run: run_log.Run, all_clusters: bool) -> Path:
    """Return the directory of the rendered sections and figures, cached by table versions and the report's source."""
    warehouse = context.warehouse
    study_directory = warehouse.get_schema_path(run.study)
    cache_directory = warehouse.get_local_directory(warehouse.get_work_directory(run.study)) / "report"
    versions = {table: delta.get_data_version(study_directory / table) for table in run.table_versions}
    key = hashlib.sha256(json.dumps([versions, all_clusters], sort_keys=True).encode())
    for file in sorted(Path(__file__).parent.rglob("*")):
        if file.suffix in (".py", ".html", ".sql"):
            key.update(file.read_bytes())
    body_directory = cache_directory / key.hexdigest()[:16]
    if not body_directory.exists():
        files.remove_path(cache_directory)
        staging_directory = cache_directory / "staging"
        (staging_directory / FIGURES_NAME).mkdir(parents=True)
        raw_table = warehouse.get_table_path(RAW_SCHEMA, run.dataset)
        input_bytes = files.get_size_bytes(raw_table) or files.get_size_bytes(study_directory)
        context.input_bytes = input_bytes
        catalog, session = context.open_catalog(), context.sessions.backend.create_session()
        context.sessions.configure_query(session, input_bytes, QueryHints())
        sections = body.render_body(
            session, catalog, study_directory, run.settings, staging_directory / FIGURES_NAME, all_clusters
        )
        (staging_directory / BODY_NAME).write_text(json.dumps(sections))
        staging_directory.rename(body_directory)
    return body_directory


def _format_setting(value: Any) -> str:
    return truncate_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), MAX_TEXT_LENGTH)
