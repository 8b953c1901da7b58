"""`starhouse run` in this process, so that the runs of a benchmark share one start of Spark."""

import contextlib
import sys
import time

from starhouse import cli
from starhouse.storage.warehouse import Warehouse


def time_study_run(warehouse: Warehouse, study: str, *arguments: object, **settings: object) -> float:
    """Build a study and return the seconds that it took. Its findings go to stderr."""
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    start_time = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        if cli.main(["run", *map(str, arguments), *assignments, "--study", study, "--warehouse", str(warehouse.root)]):
            raise SystemExit(f"The study {study} failed.")
    return time.perf_counter() - start_time
