"""Record a run whose settings contain paths, for tests of redaction."""

import hashlib
from dataclasses import replace

from starhouse import settings
from starhouse.pipeline import datasets, run_log

PRIVATE_DIRECTORY = "confidential"  # Must not appear in any export or report.


def write_setting_files(tmp_path):
    """Write a file for each setting that takes a path, and return the paths by setting."""
    (directory := tmp_path / PRIVATE_DIRECTORY / "suites").mkdir(parents=True)
    files = {key: directory.parent / f"{key}.csv" for key in ("evidence", "catalogue", "member_list", "isochrones")}
    files["expectations"] = directory / "landed.yml"
    for key, file in files.items():
        file.write_text(f"group,id\n{key},1\n")
    return files


def record_run_with_paths(warehouse, run, setting_files, has_hashes=True):
    """Load the side files and record a run with their paths. Format 2 of the ledger may lack the hashes."""
    overrides = {key: str(file.parent if key == "expectations" else file) for key, file in setting_files.items()}
    overrides["input_query"] = f"select * from csv.`{setting_files['evidence'].parent}/rows.csv`"
    values = settings.defaults() | run.settings | overrides
    for key, file in settings.get_auxiliary_files(values).items():
        datasets.load_auxiliary_file(warehouse, file, f"{run.study}__{key}")
    recorded = settings.select_result_settings(values)
    if not has_hashes:
        del recorded[settings.FILE_HASHES_KEY]
    warehouse.get_schema_path(run.study).mkdir(exist_ok=True)
    run = replace(
        run, run_id="with_paths", settings=recorded, status="complete", finished_at=run_log.get_utc_timestamp()
    )
    run_log.record_run(warehouse, run)
    return run


def hash_file(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()
