"""A SQL-first warehouse that finds star clusters and chooses k."""

from starhouse.api import Study, run, to_astropy, to_pandas
from starhouse_udfs.errors import (
    ConfigurationError,
    DiskFullError,
    InputError,
    JvmTerminatedError,
    LeaseLostError,
    NameCollisionError,
    NotFoundError,
    QualityGateError,
    QueryError,
    RetryableError,
    ServiceError,
    ServiceUnavailableError,
    SetupError,
    SparkMemoryError,
    StarhouseError,
    StorageError,
)

__all__ = [
    "ConfigurationError",
    "DiskFullError",
    "InputError",
    "JvmTerminatedError",
    "LeaseLostError",
    "NameCollisionError",
    "NotFoundError",
    "QualityGateError",
    "QueryError",
    "RetryableError",
    "ServiceError",
    "ServiceUnavailableError",
    "SetupError",
    "SparkMemoryError",
    "StarhouseError",
    "StorageError",
    "Study",
    "run",
    "to_astropy",
    "to_pandas",
]
