"""Parsing of the command line, and the exit code and output of `cli.main`."""

import os
import subprocess
import sys
from importlib.metadata import version

import click
import pytest

from starhouse import cli
from starhouse.cli.commands import init
from starhouse.cli.parsing import parse_arguments

COMMAND_NAMES = ["assign", "clean", "export", "fetch", "init", "load", "report", "run", "serve", "simulate", "sql"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("clean", None),
        ("--warehouse a clean", "a"),
        ("clean --warehouse b", "b"),
        ("--warehouse=a clean --warehouse=b", "b"),
    ],
)
def test_the_warehouse_option_is_accepted_before_and_after_the_command(arguments, expected):
    assert parse_arguments(arguments.split()).warehouse == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("fetch a.vot --at 10 -30 --min-parallax -1", {"centre_deg": (10, -30), "min_parallax_mas": -1}),
        ("fetch a.vot --name M45 --release DR2 --wait 0.5", {"release": "dr2", "timeout_minutes": 0.5}),
        ("simulate --cone 118 -38 2 a.csv", {"cone_deg": (118, -38, 2), "star_count": 100_000}),
        ("run a --set k=3 b --set=seed=1", {"paths": ("a", "b"), "assignments": ("k=3", "seed=1")}),
        ("load a --dataset d --column ra=RA --column pmra=", {"columns": {"ra": "RA", "pmra": ""}}),
        ("load a --dataset d --on-overlap add", {"on_overlap": "add", "encoding": None}),
        ("sql --format csv", {"query": None, "output_format": "csv"}),
    ],
)
def test_options_are_parsed_to_their_parameters(arguments, expected):
    parameters = parse_arguments(arguments.split()).parameters
    assert {name: parameters[name] for name in expected} == expected


def test_a_query_that_starts_with_a_comment_is_not_an_option():
    query = "-- a comment\nselect 1 = 1"
    assert parse_arguments(["sql", query, "--format", "csv"]).parameters["query"] == query
    assert parse_arguments(["export", query, "a.csv"]).parameters["table_or_query"] == query


@pytest.mark.parametrize(
    ("arguments", "cause", "help_command"),
    [
        ("", "Missing command", "starhouse"),
        ("lod", "'load'", "starhouse"),
        ("load a.csv", "--dataset", "starhouse load"),
        ("load --dataset d", "FILE", "starhouse load"),
        ("load a.csv --dataset", "--dataset", "starhouse load"),
        ("load a.csv --dataset d --column ra", "NAME=HEADING", "starhouse load"),
        ("run --on-overlap add", "--on-overlap", "starhouse run"),
        ("assign a.csv --study s --out b.csv --on-overlap add", "--on-overlap", "starhouse assign"),
        ("fetch a.vot", "exactly one", "starhouse fetch"),
        ("fetch a.vot --name M45 --at 1 2", "exactly one", "starhouse fetch"),
        ("sql --fromat", "--fromat", "starhouse sql"),
        ("sql --format xml", "xml", "starhouse sql"),
    ],
)
def test_a_usage_error_prints_one_line_and_returns_2(arguments, cause, help_command, capsys, monkeypatch):
    # If the arguments were accepted, no command must run.
    monkeypatch.setattr("starhouse.cli.entry_point._execute_command", lambda command: None)
    assert cli.main(arguments.split()) == 2
    output = capsys.readouterr()
    (line,) = output.err.splitlines()
    assert output.out == "" and cause in line
    assert line.startswith("starhouse: ") and line.endswith(f"`{help_command} --help`.")


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_each_command_prints_its_help(name, capsys):
    assert cli.main([name, "-h"]) == 0
    help_text = capsys.readouterr().out
    assert help_text.startswith(f"Usage: starhouse {name} ") and "--warehouse DIR" in help_text


def test_the_version_option_prints_the_installed_version(capsys):
    assert cli.main(["--version"]) == 0
    assert capsys.readouterr().out == f"starhouse {version('starhouse')}\n"


@pytest.mark.parametrize(
    ("arguments", "expected_modules"), [(["--help"], []), (["load", "--help"], ["starhouse.cli.commands.load"])]
)
def test_only_the_requested_command_is_imported(arguments, expected_modules):
    script = "import sys; from starhouse import cli; cli.main(); print(*sys.modules, file=sys.stderr)"
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    prefixes = ("starhouse.cli.commands.", "pyspark", "sqlglot", "dbt")
    assert [name for name in process.stderr.split() if name.startswith(prefixes)] == expected_modules


def test_the_top_level_help_lists_every_command(capsys):
    assert cli.main(["--help"]) == 0
    lines = capsys.readouterr().out.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in lines if line[2] != " "] == COMMAND_NAMES


def test_a_command_gets_the_run_context_and_runs_outside_click(monkeypatch, tmp_path):
    calls = []

    def record_call(context, directory):
        calls.append((context.warehouse.root, click.get_current_context(silent=True)))

    monkeypatch.setattr(init.run_command, "callback", record_call)
    assert cli.main(["init", "project", "--warehouse", str(tmp_path)]) == 0
    assert calls == [(tmp_path, None)]


def test_a_closed_stdout_pipe_ends_a_command_silently(tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [sys.executable, "-u", "-m", "starhouse", "init", tmp_path]
    with os.fdopen(write_descriptor) as stdout:
        process = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr) == (0, "")
