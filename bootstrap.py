"""Run a command in the project's environment, first installing whatever is missing: `python3 bootstrap.py pytest`.

This needs only the standard library of any Python 3. It installs uv into .tools/ unless a working one is on the PATH.
`uv run` then provides the Python version in .python-version and the libraries in uv.lock.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent
TOOLS_DIRECTORY = PROJECT_DIRECTORY / ".tools"


def find_or_install_uv() -> str:
    """Return the path of a uv executable that runs."""
    private_uv = str(TOOLS_DIRECTORY / "bin" / "uv")
    for candidate in ("uv", private_uv):
        # A pyenv shim can be on the PATH and still fail.
        if (path := shutil.which(candidate)) and subprocess.run(
            [path, "--version"], capture_output=True
        ).returncode == 0:
            return path
    print(f"Installing uv into {TOOLS_DIRECTORY}", file=sys.stderr)
    venv.create(TOOLS_DIRECTORY, clear=True, with_pip=True)
    subprocess.run([TOOLS_DIRECTORY / "bin" / "pip", "install", "--quiet", "uv"], check=True)
    return private_uv


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: python3 bootstrap.py COMMAND [ARGUMENT...], such as `starhouse run` or `pytest`")
    uv = find_or_install_uv()
    os.execv(uv, [uv, "run", "--project", str(PROJECT_DIRECTORY), "--locked", *sys.argv[1:]])


if __name__ == "__main__":
    main()
