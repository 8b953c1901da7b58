"""Exceptions of Spark, the operating system and the workers become typed errors, whatever text the user supplied."""

import errno
import os
import pickle
import traceback

import pytest
from py4j.protocol import Py4JError

import starhouse
from starhouse import cli
from starhouse.config.project import get_project_directory
from starhouse.errors import translate_error
from starhouse.pipeline.context import RunContext
from starhouse_udfs import errors

ERROR_CLASSES = [value for name, value in vars(errors).items() if name.endswith("Error")]
MISLEADING_TEXTS = [
    "OutOfMemoryError_counts",
    "java.lang.OutOfMemoryError",
    "log: No space left on device",
    "error sending request",
    "The quality gate",
]


def make_jvm_error(cause):
    return Py4JError(f"An error occurred while calling o1.save.\n\tat a.b(C.scala:1)\nCaused by: {cause}\n\tat d.e")


@pytest.mark.parametrize(
    ("error", "expected_class", "expected_exit_code"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "part.parquet"), errors.DiskFullError, 75),
        (OSError(errno.EDQUOT, os.strerror(errno.EDQUOT)), errors.DiskFullError, 75),
        (make_jvm_error("java.io.IOException: No space left on device"), errors.DiskFullError, 75),
        (make_jvm_error("java.io.FileNotFoundException: /w/a (No space left on device)"), errors.DiskFullError, 75),
        (make_jvm_error("java.lang.OutOfMemoryError: Java heap space"), errors.SparkMemoryError, 1),
        (make_jvm_error("SdkClientException: Unable to execute HTTP request"), errors.ServiceUnavailableError, 75),
        (RuntimeError("[USER_RAISED_EXCEPTION] Bad row. SQLSTATE: P0001"), errors.InputError, 1),
        (ZeroDivisionError("division by zero"), errors.StarhouseError, 1),
    ],
)
def test_a_library_failure_gets_its_class_and_exit_code(error, expected_class, expected_exit_code):
    translated = translate_error(error)
    assert (type(translated), translated.exit_code) == (expected_class, expected_exit_code)


@pytest.mark.parametrize("error_class", ERROR_CLASSES)
def test_each_class_is_public_and_survives_a_worker_traceback_and_pickling(error_class):
    error = error_class("The cause; the remedy.")
    worker_trace = "".join(traceback.format_exception(error))
    for copy in (
        translate_error(make_jvm_error(f"PythonException:\n{worker_trace}")),
        pickle.loads(pickle.dumps(error)),
    ):
        assert (type(copy), str(copy)) == (error_class, "The cause; the remedy.")
    assert getattr(starhouse, error_class.__name__) is error_class


@pytest.mark.parametrize("text", MISLEADING_TEXTS)
def test_a_value_that_a_library_quotes_does_not_select_the_class(text):
    for error in (FileNotFoundError(errno.ENOENT, "No such file", text), RuntimeError(f"No column `{text}`.")):
        translated = translate_error(error)
        assert (type(translated), str(translated)) == (errors.StarhouseError, str(error))


@pytest.mark.parametrize("text", MISLEADING_TEXTS)
def test_a_missing_file_with_a_misleading_name_is_reported_as_missing(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["load", f"{text}.csv", "--dataset", "counts"]) == 1
    assert f"{text}.csv does not exist" in capsys.readouterr().err


def test_a_context_redacts_credentials_and_keeps_the_class(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "top/secret")
    with (
        pytest.raises(errors.ServiceError, match=r"^Rejected \*\*\*\.$"),
        RunContext.from_location(tmp_path).activate_context(),
    ):
        raise errors.ServiceError("Rejected top/secret.")


def test_the_source_raises_only_subclasses_of_the_base_error():
    source_files = [file for name in ("src", "udfs") for file in (get_project_directory() / name).rglob("*.py")]
    assert len(source_files) > 100
    assert [file.name for file in source_files if "raise StarhouseError(" in file.read_text()] == []
