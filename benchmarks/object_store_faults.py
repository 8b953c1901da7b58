"""Inject crashes, stalls and an outage into rebuilds on MinIO, on loopback, while a reader queries three marts.

Each rebuild sets a different k, so a query that mixed two runs would count different numbers of groups in the marts.
"""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from sklearn.datasets import make_blobs
from tabulate import tabulate

from benchmarks.processes import BIN_DIRECTORY
from starhouse.pipeline import queries, run_log
from starhouse.pipeline.context import RunContext
from starhouse.storage import delta, lease
from starhouse.storage.warehouse import Warehouse
from tests.support import servers

GROUP_COUNTS_QUERY = """select (select max(k) from study.best_k where is_chosen), (select count(*) from study.clusters),
    (select count(distinct cluster_id) from study.clustered_rows), (select count(*) from study.clustered_rows)"""
# The number of rows in the input table.
ROW_COUNT = 600
# How long the server is stopped.
OUTAGE_SECONDS = 8


class FaultHarness:
    """Starts rebuilds of one study from the CSV file `table`, and records the results of the reader's queries."""

    def __init__(self, warehouse: Warehouse, table: Path) -> None:
        self.warehouse, self.table, self.k = warehouse, table, 2
        self.query_results: list[tuple[Any, ...]] = []
        self._query_lock = threading.Lock()

    def start_writer(self, k: int) -> psutil.Popen:
        """Start a `starhouse run` that partitions the rows into `k` groups."""
        arguments = ["run", self.table, "--study", "study", "--warehouse", self.warehouse.root, f"--set=k={k}"]
        return psutil.Popen(
            list(map(str, [BIN_DIRECTORY / "starhouse", *arguments, "--set=k_max=5"])), stdout=sys.stderr
        )

    def advance_k(self) -> int:
        """Alternate `self.k` between 3 and 4, and return it."""
        self.k = 3 + self.k % 2
        return self.k

    def query_marts(self) -> int:
        """Run the reader's query, record its result or error, and return the published k."""
        with self._query_lock:
            try:
                self.query_results.append(
                    tuple(queries.run_query(RunContext(self.warehouse), GROUP_COUNTS_QUERY).collect()[0])
                )
            except Exception as error:
                self.query_results.append((repr(error),))
            return self.query_results[-1][0]

    def poll_marts(self) -> None:
        while True:
            self.query_marts()
            time.sleep(3)

    def create_phase_predicates(self) -> dict[str, Callable[[], object]]:
        """Return a predicate for each phase of the next rebuild, which becomes true when the phase starts."""
        work_directory = self.warehouse.get_work_directory("study")

        def read_lease_field(name: str) -> Any:
            return lease.read_lease(self.warehouse.root)[0][name]  # type: ignore[arg-type]

        def has_first_commit() -> bool:
            snapshot_versions = self.warehouse.read_snapshot_versions()
            return any(
                delta.get_version(self.warehouse.get_table_path(*name)) != snapshot_versions[name]
                for name in list(snapshot_versions)[:1]
            )

        initial_run_ids = read_lease_field("note").get("runs")
        return {
            "once it has the lease": lambda: read_lease_field("holder"),
            "with one table staged": (work_directory / "draft/best_k.folder").exists,
            "as files are copied": (work_directory / "pending-run.json").exists,
            "among the commits": has_first_commit,
            "just after publication": lambda: read_lease_field("note").get("runs") != initial_run_ids,
        }

    def wait_for_phase(self, phase: str, writer: psutil.Popen, has_started: Callable[[], object]) -> None:
        """Block until `has_started` returns true. Exit if `writer` ends first."""
        while not has_started():
            if writer.poll() is not None:
                raise SystemExit(f"The writer exited before the phase {phase!r} was observed.")
            time.sleep(0.005)

    def make_result_row(self, description: str, *cells: object) -> list[object]:
        """Return a row of the output: `description`, `cells`, and whether the marts and the ledger have the last k."""
        run = run_log.read_last_run(self.warehouse, "study")
        return [description, *cells, bool(run) and self.query_marts() == self.k == run.settings["k"]]  # type: ignore[union-attr]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, servers.run_minio(Path(directory, "s3")) as server:
        os.environ |= server.environment
        points, _ = make_blobs(ROW_COUNT, centers=4, random_state=0)
        pd.DataFrame(points, columns=["x", "y"]).to_csv(table := Path(directory, "blobs.csv"), index=False)
        harness, results = FaultHarness(Warehouse.from_location(f"s3://{servers.BUCKET}/w"), table), []
        harness.start_writer(harness.advance_k()).wait()
        RunContext(harness.warehouse, input_bytes=0).get_session()
        threading.Thread(target=harness.poll_marts, daemon=True).start()

        for phase in harness.create_phase_predicates():
            earlier_k, has_started = harness.k, harness.create_phase_predicates()[phase]
            harness.wait_for_phase(phase, writer := harness.start_writer(harness.advance_k()), has_started)
            writer.suspend()  # Otherwise the commits would complete while its children are being listed.
            servers.kill_process_tree(writer)
            visible_run = {earlier_k: "the earlier run", harness.k: "the new run"}.get(harness.query_marts())
            results.append(
                harness.make_result_row(f"killed {phase}", visible_run, harness.start_writer(harness.k).wait())
            )

        writers = [harness.start_writer(harness.advance_k()), harness.start_writer(harness.k)]
        results.append(harness.make_result_row("two writers", "", max(writer.wait() for writer in writers)))

        phase = "with one table staged"
        harness.wait_for_phase(phase, stalled := harness.start_writer(5), harness.create_phase_predicates()[phase])
        stalled.send_signal(signal.SIGSTOP)
        exit_code = harness.start_writer(harness.advance_k()).wait()
        stalled.send_signal(signal.SIGCONT)
        results.append(
            harness.make_result_row(f"a stalled writer, which resumed and exited with {stalled.wait()}", "", exit_code)
        )

        harness.wait_for_phase(
            phase, writer := harness.start_writer(harness.advance_k()), harness.create_phase_predicates()[phase]
        )
        server.stop()
        time.sleep(OUTAGE_SECONDS)
        server.start()
        exit_code = writer.wait()
        description = f"the server down for {OUTAGE_SECONDS} s, after which the run exited with {exit_code}"
        results.append(harness.make_result_row(description, "", exit_code and harness.start_writer(harness.k).wait()))
        query_results = list(harness.query_results)

    invalid_results = [row for row in query_results if row != (row[0],) * 3 + (ROW_COUNT,)]
    print(tabulate(results, ["fault", "readers then see", "exit code of the same command", "published"], "github"))
    print(
        f"\nOf the reader's {len(query_results)} queries, {len(invalid_results)} failed or mixed two runs.",
        *invalid_results,
        sep="\n",
    )
    sys.exit(bool(invalid_results) or not all(row[2:] == [0, True] for row in results))


if __name__ == "__main__":
    main()
