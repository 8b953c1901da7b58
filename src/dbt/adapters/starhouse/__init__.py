"""dbt-spark on an embedded session, with Python models, a lasting catalog, and studies that are published whole."""

from dbt.adapters.base import AdapterPlugin
from dbt.adapters.starhouse.connections import StarhouseCredentials
from dbt.adapters.starhouse.impl import StarhouseAdapter
from dbt.include.starhouse import PACKAGE_PATH

Plugin = AdapterPlugin(
    adapter=StarhouseAdapter,  # type: ignore[arg-type]
    credentials=StarhouseCredentials,
    include_path=PACKAGE_PATH,
    dependencies=["spark"],
)
