"""The decorators that compile a function with numba, and the location of their on-disk cache."""

import threading
from collections.abc import Callable
from typing import Any

from numba import config, njit
from numba.core.caching import UserProvidedCacheLocator
from platformdirs import user_cache_path

from starhouse_udfs.digests import compute_kernel_digest

CACHE_LOCATORS = f"{__name__}.SharedDirectoryLocator,InTreeCacheLocator"

inline_kernel = njit(forceinline=True, error_model="numpy")
# numba creates the attributes of `config` at import time, so mypy cannot see them.
numba_config: Any = config
_locator_config_lock = threading.Lock()


class SharedDirectoryLocator(UserProvidedCacheLocator):
    """A cache locator that ignores the source's path, because an executor's zip has a new path in every run."""

    def get_cache_path(self) -> str:
        return numba_config.CACHE_DIR or str(user_cache_path("starhouse") / "numba")

    def get_source_stamp(self) -> int:
        # No timestamp is required: the name of the cache file contains a digest of the source.
        return 0

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> SharedDirectoryLocator | None:
        # Another thread may be decorating a third-party function, whose name contains no digest.
        if not py_func.__module__.startswith("starhouse"):
            return None
        try:
            (locator := cls(py_func, py_file)).ensure_cache_path()
        except OSError:
            # On None, numba falls back to the next locator, which caches in the source's directory.
            return None
        return locator


def compile_kernel[F: Callable[..., Any]](function: F, fastmath: bool = False) -> F:
    """Compile `function` on first use, and cache it on disk until `compute_kernel_digest` of its module changes.

    numba itself checks only the function's own file. It names the cache files after the function's `__qualname__` at
    decoration time, so a digest in that name invalidates the cache.
    """
    name = function.__qualname__
    function.__qualname__ = f"{name}-{compute_kernel_digest(function.__module__)[:16]}"
    with _locator_config_lock:
        previous_locators, numba_config.CACHE_LOCATOR_CLASSES = numba_config.CACHE_LOCATOR_CLASSES, CACHE_LOCATORS
        try:
            compiled: Any = njit(function, cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
        finally:
            numba_config.CACHE_LOCATOR_CLASSES = previous_locators
    function.__qualname__ = compiled.__qualname__ = name
    return compiled


def compile_fastmath_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile like `compile_kernel`, but let LLVM reorder floating-point arithmetic and assume finite values."""
    return compile_kernel(function, fastmath=True)
