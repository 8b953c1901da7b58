"""The process from which an embedded Spark forks its Python workers (`spark.python.daemon.module`).

Spark puts its own archives first on a worker's `sys.path`. Python would compile pyspark from them, and would reread
their indexes before every task, which takes longer than a small task. The same pyspark is installed in this
environment, so the archives are removed from the path.
"""

import sys
from importlib import import_module

# The modules that are imported before the fork, so that each worker inherits them.
PRELOADED_MODULES = ("pandas", "pyarrow.compute", "numba", "starhouse_udfs.steps.tasks")


def main() -> None:
    """Remove Spark's archives from `sys.path`, import PRELOADED_MODULES, and run pyspark's daemon."""
    for archive in [entry for entry in sys.path if entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]:
        sys.path.remove(archive)
        sys.path_importer_cache.pop(archive, None)
    for name in PRELOADED_MODULES:
        import_module(name)
    import_module("pyspark.daemon").manager()


if __name__ == "__main__":
    main()
