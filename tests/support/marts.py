"""Compare a study's marts in two warehouses, as delta-rs reads them."""

import numpy as np
from deltalake import DeltaTable

from starhouse.storage import delta
from starhouse.storage.warehouse import Warehouse


def compare_marts(study: str, *warehouses: Warehouse) -> dict[str, float]:
    """Return the result of `compare_mart` for each mart of `study`, by name."""
    return {mart: compare_mart(study, mart, *warehouses) for mart in warehouses[0].list_marts(study)}


def compare_mart(study: str, mart: str, *warehouses: Warehouse) -> float:
    """Return the maximum difference in a float column of `mart`, relative to that column's maximum magnitude.

    The result is infinite if the two `warehouses` differ in any other column or in the positions of nulls.
    """
    expected, actual = (
        DeltaTable(**delta.get_table_arguments(warehouse.get_table_path(study, mart))).to_pandas()
        for warehouse in warehouses
    )
    float_columns = list(expected.select_dtypes("floating").columns)
    key_columns = [name for name in expected.columns if name not in float_columns]
    expected, actual = (
        frame.sort_values(key_columns + float_columns).reset_index(drop=True) for frame in (expected, actual)
    )
    if not (
        expected[key_columns].equals(actual[key_columns])
        and expected[float_columns].isna().equals(actual[float_columns].isna())
    ):
        return np.inf
    differences = (expected[float_columns] - actual[float_columns]).abs() / expected[float_columns].abs().max()
    return float(np.nan_to_num(differences.to_numpy()).max(initial=0))
