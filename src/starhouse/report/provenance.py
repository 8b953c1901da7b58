"""The glossary, input files and command that a reader needs to interpret a report and reproduce its run."""

import json
import shlex
from pathlib import Path
from typing import Any

from starhouse import settings
from starhouse.pipeline import datasets
from starhouse.pipeline.run_log import Run
from starhouse.storage.warehouse import Warehouse
from starhouse.writers import redaction

MAX_FILES_IN_COMMAND = 10  # With more input files, the command lists none.
TERMS = {
    "search": {
        "Star cluster": "Stars that crowd together in position, parallax and proper motion, above the field around "
        "them. The search looks for these. Most stars belong to none.",
        "Significance": "How far a cluster stands out from the field, roughly in standard deviations. None below "
        "{search_significance:g} is listed, and those near that limit are the least sure. The setting search_trials "
        "measures the rate of false alarms in this very field.",
        "Flags": "Doubts about a cluster. suspect_fit means that its age and distance may be wrong. Any other flag "
        "that starts with suspect_ means that it may be false.",
        "Sequence probability": "That the members' colours and magnitudes are one population's, and not the field's.",
        "Probability": "That a star belongs to the cluster rather than to the field. Members are those at 0.5 or more.",
        "Zero point": "The offset by which Gaia's parallaxes are too small. Distances allow for it.",
    },
    "partition": {
        "Group": "One of the parts into which all the rows are divided. It answers another question than the search "
        "does: a field can hold a star cluster and yet, as a whole, be one cloud.",
        "Scope": "One set of rows, features and scaling, within which fits compete.",
        "Score": "What the vote gives a fit, that is, one algorithm at one k. The highest wins.",
        "Verdict": "How far to trust the choice of k. Clear: it is very likely right. Ambiguous: it may well not be. "
        "Edge of range: a k outside the range may be better. No structure: no division beats one group. "
        "Imposed: k was set, and the vote would not have chosen it.",
        "Dispersion": "A group's spread about its centre, in the scaled features that were fitted.",
    },
}


def get_glossary(run: Run) -> dict[str, str]:
    """Return the definitions of the terms that the run's steps use."""
    branches = [TERMS.get(step, {}) for step in run.settings["steps"]]
    return {term: definition.format(**run.settings) for branch in branches for term, definition in branch.items()}


def list_input_files(warehouse: Warehouse, run: Run) -> list[dict[str, Any]]:
    """Return the files that settings name, then the dataset's files unless it has changed since the run."""
    files = datasets.list_source_files(warehouse, run.dataset) if datasets.is_unchanged_since(warehouse, run) else []
    loaded = [{"name": Path(file.path).name, "rows": file.rows, "sha256": file.sha256} for file in files]
    return [*redaction.list_setting_files(warehouse, run), *loaded]


def find_changed_settings(run: Run) -> dict[str, Any]:
    """Return the redacted settings that differ from the defaults for the run's features and type of dataset."""
    defaults = settings.defaults() | {"dataset": run.study, "features": run.settings["features"]}
    columns = settings.ASTROMETRY_COLUMNS if "stars" in run.table_versions else ["any other column"]
    defaults = settings.resolve_defaults(defaults, lambda: columns) | {"study": run.study, "features": None}
    return {key: value for key, value in sorted(redaction.redact_settings(run).items()) if value != defaults.get(key)}


def format_command(run: Run, files: list[dict[str, Any]]) -> str:
    """Return the shell command that reproduces `run`. `files` is the result of `list_input_files`."""
    files = [file for file in files if "setting" not in file]
    has_files = not (run.settings.get("input_query") or run.settings.get("input_model"))
    names = [file["name"] for file in files] if has_files and len(files) <= MAX_FILES_IN_COMMAND else []
    arguments = ["starhouse", "run", *names, "--study", run.study]
    for key, value in find_changed_settings(run).items():
        arguments += ["--set", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    return shlex.join(arguments)
