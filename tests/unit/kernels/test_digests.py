"""Editing source files invalidates model fingerprints and cached kernels. The tests edit a copy of the packages."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGE_DIRECTORIES = (ROOT / "src/starhouse", ROOT / "udfs/starhouse_udfs")
MODEL_SOURCES = {
    "udf_model": "from starhouse_udfs.steps.sweep import run_sweep",
    "nested_import_model": "def model():\n    from starhouse.simulation import Survey",
    "plain_import_model": "import os, starhouse.simulation",
}
KERNEL_MODULES = {
    "fitting_kernel": "starhouse_udfs.fitting.lloyd",
    "search_kernel": "starhouse_udfs.search.likelihood",
}
DIGEST_SCRIPT = f"""
import json
from starhouse_udfs.digests import compute_code_digest, compute_kernel_digest
digests = {{name: compute_code_digest(source) for name, source in {MODEL_SOURCES!r}.items()}}
print(json.dumps(digests | {{name: compute_kernel_digest(module) for name, module in {KERNEL_MODULES!r}.items()}}))
"""


@pytest.fixture
def code_directory(tmp_path):
    for package in PACKAGE_DIRECTORIES:
        shutil.copytree(package, tmp_path / "code" / package.name, ignore=lambda *_: ["__pycache__"])
    # The real file imports the whole API, which would only slow each subprocess.
    (tmp_path / "code/starhouse/__init__.py").write_text("")
    return tmp_path / "code"


def run_script(python_path, script, **variables):
    environment = os.environ | {"PYTHONPATH": str(python_path), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    return json.loads(subprocess.check_output([sys.executable, "-P", "-c", script], env=environment))


def append_comment(path):
    path.write_text(path.read_text() + "# edited\n")


def zip_directory(directory):
    return shutil.make_archive(str(directory), "zip", directory)


def find_starhouse_imports(path):
    """Return the dotted names of everything that the module at `path` imports from the two packages."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name for name in names if name.startswith("starhouse")}


def test_edit_changes_exactly_the_digests_that_cover_the_file(code_directory):
    application_models = {"nested_import_model", "plain_import_model"}
    before = run_script(code_directory, DIGEST_SCRIPT)
    for path, expected in {
        "starhouse/simulation/__init__.py": application_models,
        "starhouse/readers/formats/__init__.py": application_models,
        "starhouse_udfs/steps/sweep.py": {*MODEL_SOURCES},
        "starhouse_udfs/search/__init__.py": {*MODEL_SOURCES, "search_kernel"},
        "starhouse_udfs/fitting/algorithms/dbscan.py": {*MODEL_SOURCES, "fitting_kernel"},
        "starhouse_udfs/kernels/simd.py": {*MODEL_SOURCES, *KERNEL_MODULES},
        "starhouse_udfs/thresholds.py": {*MODEL_SOURCES, *KERNEL_MODULES},
    }.items():
        append_comment(code_directory / path)
        after = run_script(code_directory, DIGEST_SCRIPT)
        assert {name for name in after if after[name] != before[name]} == expected, path
        before = after


def test_zip_and_directory_give_equal_digests(code_directory):
    assert run_script(zip_directory(code_directory), DIGEST_SCRIPT) == run_script(code_directory, DIGEST_SCRIPT)


def test_kernel_is_recompiled_only_when_its_digest_changes(code_directory, tmp_path):
    (package := code_directory / "starhouse_udfs/probe").mkdir()
    (constants := package / "constants.py").write_text("VALUE = 1\n")
    (package / "__init__.py").write_text(
        "from starhouse_udfs.kernels.jit import compile_kernel\nfrom .constants import VALUE\n"
        "@compile_kernel\ndef get_value():\n    return VALUE\n"
    )

    def get_value_and_cache_hits(python_path):
        script = "from starhouse_udfs.probe import get_value; print([get_value(), len(get_value.stats.cache_hits)])"
        return run_script(python_path, script, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path / "user"))

    assert get_value_and_cache_hits(code_directory) == [1, 0]
    append_comment(code_directory / "starhouse_udfs/fitting/lloyd.py")
    # An executor imports the code from a zip file.
    assert get_value_and_cache_hits(zip_directory(code_directory)) == [1, 1]
    constants.write_text("VALUE = 2\n")
    assert get_value_and_cache_hits(zip_directory(code_directory)) == [2, 0]
    assert get_value_and_cache_hits(code_directory) == [2, 1]


def test_kernel_modules_import_only_code_that_their_digest_covers():
    """The check is transitive, because a kernel can inline a constant that another module re-exports."""
    modules = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for package in PACKAGE_DIRECTORIES
        for path in package.rglob("*.py")
    }
    shared_modules = {name for name, path in modules.items() if path.parent == ROOT / "udfs/starhouse_udfs"}
    kernel_modules = [name for name, path in modules.items() if re.search(r"@compile_\w*kernel", path.read_text())]
    assert "starhouse_udfs.fitting.lloyd" in kernel_modules
    for kernel_module in kernel_modules:
        dependencies, pending = set(), {kernel_module}
        while pending:
            dependencies.add(module := pending.pop())
            imported_names = find_starhouse_imports(modules[module])
            pending |= {name if name in modules else name.rpartition(".")[0] for name in imported_names} - dependencies
        subpackages = {tuple(name.split(".")[:2]) for name in dependencies - shared_modules}
        assert subpackages <= {tuple(kernel_module.split(".")[:2]), ("starhouse_udfs", "kernels")}, kernel_module


def test_udfs_do_not_import_the_application_package():
    """`compute_code_digest` relies on this. `simulation.py` is an alias, which no model imports."""
    for path in (ROOT / "udfs").rglob("*.py"):
        if path.name != "simulation.py":
            assert "starhouse" not in {name.partition(".")[0] for name in find_starhouse_imports(path)}, path
