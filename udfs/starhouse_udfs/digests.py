"""Hashes of starhouse's source files, which invalidate model fingerprints and compiled kernels.

The files are read with `importlib.resources`, so a directory and an executor's zip file give the same digest.
"""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

_APPLICATION_PACKAGE = "starhouse"
_UDF_PACKAGE = "starhouse_udfs"


@cache
def compute_code_digest(source: str) -> str:
    """Return a hash of the starhouse code that the Python model `source` can run.

    It covers all of `starhouse_udfs`, and all of `starhouse` if `source` imports any module of that package.
    """
    digests = [_hash_directory(_UDF_PACKAGE)]
    if _APPLICATION_PACKAGE in _find_imported_packages(source):
        digests.append(_hash_directory(_APPLICATION_PACKAGE))
    return _hash_strings(digests)


@cache
def compute_kernel_digest(module_name: str) -> str:
    """Return a hash of the code that a numba kernel in the module `module_name` can inline.

    It covers the module's subpackage, `starhouse_udfs.kernels` and the top-level modules of `starhouse_udfs`. A module
    that defines a kernel must import no other code of starhouse; tests/unit/kernels/test_digests.py checks this.
    """
    digests = [_hash_directory(_UDF_PACKAGE, recursive=False), _hash_directory(_UDF_PACKAGE, "kernels")]
    package, *submodule_names = module_name.split(".")
    if package in (_APPLICATION_PACKAGE, _UDF_PACKAGE) and submodule_names:
        subpackage = submodule_names[0]
        if files(package).joinpath(subpackage).is_dir():
            digests.append(_hash_directory(package, subpackage))
    return _hash_strings(digests)


def _find_imported_packages(source: str) -> set[str]:
    """Return the top-level packages of the import statements in `source`, including those inside functions."""
    module_names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            module_names.append(node.module)
    return {name.partition(".")[0] for name in module_names}


@cache
def _hash_directory(package: str, *subdirectories: str, recursive: bool = True) -> str:
    """Return a hash of the relative paths and the contents of the Python files in a directory of `package`."""
    return _hash_strings(sorted(_hash_files(files(package).joinpath(*subdirectories), "", recursive)))


def _hash_files(directory: Traversable, prefix: str, recursive: bool) -> Iterable[str]:
    for entry in directory.iterdir():
        if entry.name.endswith(".py") and entry.is_file():
            yield f"{prefix}{entry.name} {hashlib.sha256(entry.read_bytes()).hexdigest()}"
        elif recursive and entry.name != "__pycache__" and entry.is_dir():
            yield from _hash_files(entry, f"{prefix}{entry.name}/", recursive)


def _hash_strings(strings: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(strings).encode()).hexdigest()
