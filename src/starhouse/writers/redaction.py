"""Remove directories from the settings and SQL that exports and reports record, since both are shared."""

import re
from datetime import datetime
from typing import Any

from starhouse import settings
from starhouse.pipeline import datasets
from starhouse.pipeline.run_log import Run
from starhouse.storage import delta
from starhouse.storage.warehouse import NAME_PATTERN, RAW_SCHEMA, Warehouse

# The start of an absolute path with a directory, or of a URL. A web address in a string literal is a data value.
ABSOLUTE_PATH = r"(?:/+[^/\s*][^/\n]*/|~\w*/|(?!https?:)(?:\w+:)+/)"
COMMENT = r"--[^\n]*|/\*(?:/\*.*?\*/|.)*?\*/"
FILE_FORMAT = r"\b(?:avro|binaryfile|csv|delta|json|orc|parquet|text|xml)`?"
SQL_TOKEN = re.compile(
    rf"""(?P<comment>{COMMENT})
    | (?P<format>`?{FILE_FORMAT}\s*\.\s*)?(?P<identifier>`(?:[^`]|``)*`)
    | (?P<raw>\br)(?P<raw_string>'[^']*'|"[^"]*")
    | (?P<string>'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def get_file_name(path: str) -> str:
    """Return the last component of a path or URL, without a URL's credentials or query string."""
    if "://" in path:
        path = re.sub(r"//[^/]*@|\?\w+=.*", "/", path)
    return path.rstrip("/").rpartition("/")[2]


def redact_sql(sql: str) -> str:
    """Replace each quoted path in `sql` with `.../NAME`, and each comment that holds a path with `/* ... */`."""

    def redact_token(token: re.Match[str]) -> str:
        if token["comment"]:
            return "/* ... */" if re.search(rf"(?<!\w){ABSOLUTE_PATH}", token["comment"][2:]) else token[0]
        quoted = token["identifier"] or token["raw_string"] or token["string"]
        quote, content = quoted[0], quoted[1:-1]
        if re.match(ABSOLUTE_PATH, content) or (token["format"] and "/" in content):
            content = f".../{get_file_name(content)}"
        elif "`" in content and quote != "`":  # the argument of IDENTIFIER() is itself SQL
            content = redact_sql(content)
        return f"{token['format'] or token['raw'] or ''}{quote}{content}{quote}"

    return SQL_TOKEN.sub(redact_token, sql)


def redact_settings(run: Run) -> dict[str, Any]:
    """Return the run's settings with a file name in place of each path. The ledger keeps the paths."""

    def redact_value(key: str, value: Any) -> Any:
        if value and key in settings.get_path_keys():
            return get_file_name(value)
        return redact_sql(value) if value and settings.load_schemas().get(key, {}).get("format") == "sql" else value

    return {key: redact_value(key, value) for key, value in run.settings.items() if key != settings.FILE_HASHES_KEY}


def list_setting_files(warehouse: Warehouse, run: Run) -> list[dict[str, Any]]:
    """Return the `setting`, `name` and `sha256` of each file that a setting names. An unknown hash is None."""
    records = []
    for key in settings.get_path_keys():
        is_side_file = key in settings.get_dataset_keys()
        if not (path := run.settings.get(key)) or (is_side_file and NAME_PATTERN.fullmatch(path)):
            continue
        if is_side_file:
            hashes = _read_loaded_hashes(warehouse, run, settings.get_auxiliary_dataset_name(run.study, key))
        else:
            hashes = run.settings.get(settings.FILE_HASHES_KEY, {}).get(key)
        for file, sha256 in hashes.items() if hashes else [(path, None)]:
            records.append({"setting": key, "name": get_file_name(file), "sha256": sha256})
    return records


def _read_loaded_hashes(warehouse: Warehouse, run: Run, dataset: str) -> dict[str, str]:
    """Return the SHA-256 of each of the dataset's files by path, or nothing if it was loaded again after the run."""
    loaded_at_ms = delta.find_last_data_commit(warehouse.get_table_path(RAW_SCHEMA, dataset)).get("timestamp")
    if loaded_at_ms is None or loaded_at_ms > 1000 * datetime.fromisoformat(run.finished_at).timestamp():
        return {}
    return {file.path: file.sha256 for file in datasets.list_source_files(warehouse, dataset)}
