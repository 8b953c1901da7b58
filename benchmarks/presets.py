"""Time the thesis's four experiments on a simulated TGAS-like catalogue, each as one `starhouse run`."""

import argparse
import tempfile
from pathlib import Path

from deltalake import DeltaTable
from tabulate import tabulate

from benchmarks import fitting_data
from benchmarks.processes import measure_starhouse
from starhouse.simulation.files import write_survey
from starhouse.storage.warehouse import Warehouse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=fitting_data.TGAS_ROW_COUNT)
    parser.add_argument("--phases", type=int, nargs="+", default=[1, 2, 3, 4])
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        catalogue_path = Path(directory, "tgas.parquet")
        warehouse = Warehouse.from_location(Path(directory, "warehouse"))
        write_survey(fitting_data.simulate_bright_stars(args.rows), catalogue_path)
        for phase in args.phases:
            # All phases use one study, so that a run reuses the previous run's tables. Phase 4 reuses the fits of phase
            # 3.
            measurement = measure_starhouse(
                "run", catalogue_path, "--config", f"thesis_phase{phase}", "--warehouse", warehouse.root
            )
            fits = DeltaTable(str(warehouse.get_table_path("tgas", "fits"))).to_pandas()
            rows.append([f"thesis_phase{phase}", fits.scope_id.nunique(), len(fits), *measurement])
    print(tabulate(rows, ["preset", "scopes", "fits", "seconds", "peak MB"], "github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
