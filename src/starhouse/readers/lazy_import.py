"""Import slow modules only when a file requires them."""

import importlib
import threading
from typing import Any

# astropy's packages import one another, so two threads that import different ones concurrently can each see a partially
# initialized module.
_IMPORT_LOCK = threading.RLock()


def import_module(module_name: str) -> Any:
    """Import and return the module `module_name`, one thread at a time."""
    with _IMPORT_LOCK:
        return importlib.import_module(module_name)
