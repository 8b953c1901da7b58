"""The libraries whose versions are part of each fingerprint."""

import ast
import re
import sys
from importlib.metadata import packages_distributions

from starhouse.config.project import get_project_directory
from starhouse.pipeline import run_log

# platformdirs only locates numba's cache. The other two are this project.
EXEMPT_MODULES = {"platformdirs", "starhouse", "starhouse_udfs"}


def find_imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_library_that_a_model_imports_has_its_version_in_the_fingerprint():
    directories = ("udfs", "models", "src/starhouse/simulation")
    files = [file for directory in directories for file in (get_project_directory() / directory).rglob("*.py")]
    modules = {module for file in files for module in find_imported_modules(file)}
    distributions = packages_distributions()
    imported = {
        re.sub(r"[_.]", "-", name).lower()
        for module in modules - sys.stdlib_module_names - EXEMPT_MODULES
        for name in distributions[module]
    }
    assert {"scikit-learn", "scipy", "gaiadr3-zeropoint"} <= imported
    assert imported - run_log.get_package_versions().keys() == set()
