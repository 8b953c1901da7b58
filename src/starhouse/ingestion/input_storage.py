"""The readers' access to local and S3 storage."""

from deltalake import DeltaTable

from starhouse.readers.input_storage import InputStorage
from starhouse.storage.delta import get_table_arguments
from starhouse.storage.files import copy_path
from starhouse.storage.locations import Location


def open_delta_table(path: Location) -> DeltaTable:
    """Open the current version of the input Delta table at `path`."""
    return DeltaTable(**get_table_arguments(path))


INPUT_STORAGE = InputStorage(copy_path, open_delta_table)
