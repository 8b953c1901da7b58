"""The Python API, which the CLI also calls. Every command imports this package, so its slow imports are deferred."""

from starhouse.api.study import Study, run
from starhouse.api.tables import to_astropy, to_pandas

__all__ = ["Study", "run", "to_astropy", "to_pandas"]
