"""`starhouse.run`, and the Study that it returns."""

from __future__ import annotations

import html
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starhouse.api import tables
from starhouse_udfs.errors import ConfigurationError, NotFoundError, StorageError

if TYPE_CHECKING:
    import pandas as pd
    from astropy.table import Table

    from starhouse.pipeline.context import RunContext
    from starhouse.pipeline.run_log import Run
    from starhouse.storage.locations import Location


class Study:
    """The results of one run: its `findings` as sentences, the names of its `marts`, and the path of its `report`.

    Reading a mart, or rendering the report, raises StorageError if a later run has replaced the mart.
    """

    def __init__(
        self, context: RunContext, run: Run, findings: list[str], summary: str, write_report: Callable[[], Location]
    ) -> None:
        from starhouse.settings import FILE_HASHES_KEY

        self.name, self.run_id, self.findings = run.study, run.run_id, findings
        self.settings = {key: value for key, value in run.settings.items() if key != FILE_HASHES_KEY}
        self._context, warehouse = context, context.warehouse
        self.warehouse = warehouse.root
        self._warehouse, self._summary, self._write_report = warehouse, summary, write_report
        self.marts = warehouse.list_marts(run.study)
        self._mart_versions = {mart: self._read_mart_version(mart) for mart in self.marts}

    @cached_property
    def report(self) -> Location:
        """The path of the HTML report. It is rendered on first access, which takes a third of a small run's time."""
        with self._context.activate_context(), self._warehouse.acquire_write_lock():
            for mart in self.marts:
                self._require_unchanged_mart(mart)
            return self._write_report()

    def to_pandas(self, mart: str) -> pd.DataFrame:
        """Return the rows of `mart`, as `starhouse.to_pandas` does."""
        return tables.to_pandas(self._resolve_table_name(mart), self.warehouse)

    def to_astropy(self, mart: str) -> Table:
        """Return the rows of `mart`, as `starhouse.to_astropy` does."""
        return tables.to_astropy(self._resolve_table_name(mart), self.warehouse)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, self._summary])

    def _repr_html_(self) -> str:
        findings = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in self.findings)
        details = html.escape(f"{self._summary.strip()}\nAccess `.report` to render the report.")
        # Without these classes, MathJax would typeset any text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{findings}<pre>{details}</pre></div>'

    def _resolve_table_name(self, mart: str) -> str:
        if mart not in self.marts:
            raise NotFoundError(f"The study {self.name} has no mart {mart}; it has {', '.join(self.marts)}.")
        self._require_unchanged_mart(mart)
        return f"{self.name}.{mart}"

    def _require_unchanged_mart(self, mart: str) -> None:
        if self._read_mart_version(mart) != self._mart_versions[mart]:
            raise StorageError(
                f"A later run has replaced {self.name}.{mart}; use the Study that it returned, "
                "or pass a different `study` to each run."
            )

    def _read_mart_version(self, mart: str) -> str:
        from starhouse.storage import delta

        return delta.get_data_version(self._warehouse.get_table_path(self.name, mart))


def run(
    data: Any = None,
    study: str | None = None,
    warehouse: str | Path | None = None,
    *,
    full_refresh: bool = False,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    decimal_mark: str | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    column_types: Mapping[str, str] | None = None,
    **settings: Any,
) -> Study:
    """Load `data`, build a study on it and return the study. Spark keeps running for the next call.

    This is `starhouse run`, except that the report is rendered only when `Study.report` is accessed.

    Args:
        data: One or more paths, or an astropy, pandas, Polars or Arrow table. With None, the study is built on a
            dataset that is already loaded, or on the simulated sample.
        study: The study's name. By default it is derived from the first file's name or from the table's content.
        warehouse: A directory or s3://BUCKET/PREFIX. By default STARHOUSE_WAREHOUSE, or ./warehouse.
        full_refresh: Whether to rebuild tables even if nothing has changed.
        encoding: The encoding of text files. By default UTF-8.
        columns: The files' names for Gaia's columns, as in {"parallax": "Plx_2"}.
        delimiter: The field delimiter of text files. By default it is detected, as are the next four.
        header_row: The 1-based line or sheet row that holds the column names, or 0 if there is none.
        decimal_mark: "." or ",".
        date_format: The strptime format of dates, such as "%d/%m/%Y".
        sheet: The name or 1-based number of a workbook's sheet.
        column_types: The types of some columns, as in {"zip": "string"}. See docs/loading.md.
        **settings: Any other settings, such as k_max=12. See docs/settings.md.
    """
    from starhouse.pipeline.context import RunContext

    read_options: dict[str, Any] = {
        "encoding": encoding,
        "columns": columns,
        "delimiter": delimiter,
        "header_row": header_row,
        "decimal_mark": decimal_mark,
        "date_format": date_format,
        "sheet": sheet,
        "column_types": column_types,
    }
    with RunContext.from_location(warehouse).activate_context() as context:
        from starhouse.api import dataframes
        from starhouse.api.execution import run_study
        from starhouse.config.values import convert_to_yaml_types

        overrides = convert_to_yaml_types(settings) | ({"study": study} if study else {})
        paths = [] if data is None else [data] if isinstance(data, str | os.PathLike) else data
        if isinstance(paths, list | tuple) and all(isinstance(path, str | os.PathLike) for path in paths):
            if data is not None and not paths:
                raise ConfigurationError("data is an empty list of files; check its glob pattern, or pass data=None.")
            return run_study(context, list(map(os.fspath, paths)), overrides, full_refresh, **read_options)
        with dataframes.write_table_to_parquet(data, context.warehouse) as file:
            return run_study(context, [str(file)], overrides, full_refresh, **read_options)
