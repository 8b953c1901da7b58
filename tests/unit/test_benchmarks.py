import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_docs_give_a_command_for_every_benchmark_and_no_other():
    listing = subprocess.check_output([sys.executable, "-m", "benchmarks", "--list"], cwd=ROOT, text=True)
    scripts = {file.stem for file in ROOT.glob("benchmarks/[a-z]*.py") if "__main__" in file.read_text()}
    assert set(re.findall(r"python -m benchmarks\.(\w+)", listing)) == scripts
