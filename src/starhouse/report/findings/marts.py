"""Read the small marts from which the findings are derived."""

from collections.abc import Callable
from functools import cache

import pandas as pd

from starhouse.pipeline.run_log import Run
from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse

MartReader = Callable[[str], pd.DataFrame]


def create_mart_reader(warehouse: Warehouse, run: Run) -> MartReader:
    """Return a cached function that reads a whole mart by name. A mart that `run` lacks is an empty DataFrame."""

    @cache
    def read_mart(name: str) -> pd.DataFrame:
        table = delta.open_table(warehouse.get_table_path(run.study, name)) if name in run.table_versions else None
        return delta.scan_table(table).read_pandas() if table else pd.DataFrame()

    return read_mart
