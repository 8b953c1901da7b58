"""A report names files, and never their directories."""

import html
import shutil

from starhouse import settings
from starhouse.pipeline import run_log
from starhouse.pipeline.context import RunContext
from starhouse.report import write_report
from starhouse.storage.warehouse import Warehouse
from tests.support.setting_files import PRIVATE_DIRECTORY, hash_file, record_run_with_paths, write_setting_files


def test_report_lists_names_and_hashes_but_no_directory(sample, tmp_path):
    setting_files = write_setting_files(tmp_path)
    warehouse = Warehouse(shutil.copytree(sample.warehouse.root, tmp_path / PRIVATE_DIRECTORY / "warehouse"))
    record_run_with_paths(warehouse, run_log.read_last_run(warehouse, sample.name), setting_files)
    page = write_report(RunContext(warehouse), sample.name)
    assert [file for file in page.parent.rglob("*.*") if PRIVATE_DIRECTORY.encode() in file.read_bytes()] == []
    text = html.unescape(page.read_text())
    for key, file in setting_files.items():
        assert f"<dt>{file.name}</dt><dd>{key}, SHA-256 {hash_file(file)[:16]}" in text
    assert """--set 'catalogue="catalogue.csv"'""" in text
    assert settings.FILE_HASHES_KEY not in text
