"""Reproduce every figure in docs/: run, one after another, each benchmark command that the docs give.

All of them take about three hours on 2 cores. Tables go to stdout, and the commands' own progress to stderr.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMAND = re.compile(r"python -m (benchmarks\.\w+[^`\n]*)")


def find_documented_commands() -> dict[str, list[str]]:
    """Return each page's benchmark commands, as the text after `python -m`."""
    found = {page.stem: COMMAND.findall(page.read_text()) for page in sorted(ROOT.glob("docs/*.md"))}
    return {page: commands for page, commands in found.items() if commands}


def main() -> None:
    pages = find_documented_commands()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--pages", nargs="+", choices=pages, default=list(pages), help="only these pages' figures")
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    args = parser.parse_args()
    failed = []
    for page in args.pages:
        for command in pages[page]:
            print(f"\n## docs/{page}.md: `python -m {command}`\n", flush=True)
            if not args.list and subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=ROOT).returncode:
                failed.append(command)
    sys.exit(f"These failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
