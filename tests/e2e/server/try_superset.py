"""A manual check that Superset lists and charts a served warehouse. It is too large to install for the test suite.

uv venv superset
uv pip install --python superset apache-superset 'pyhive[hive-pure-sasl]' cachetools rich 'flask-caching<2.4'
uv run python tests/e2e/server/try_superset.py superset/bin/superset warehouse sample chart.png
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import requests
from playwright.sync_api import sync_playwright

from starhouse.server.supervisor import find_free_port

OFFLINE_FLAGS = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
OFFLINE_FLAGS += ["--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
CHART = {
    "viz_type": "echarts_timeseries_bar",
    "x_axis": "name",
    "metrics": [{"expressionType": "SQL", "sqlExpression": "sum(n_members)", "label": "members"}],
}


def start_process(stack, command, env):
    process = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process


def main(stack, superset, warehouse, study, screenshot_path):
    home, password, port = (
        Path(stack.enter_context(tempfile.TemporaryDirectory())),
        secrets.token_hex(8),
        find_free_port("127.0.0.1", 0),
    )
    (home / "config.py").write_text(
        f"SECRET_KEY = {secrets.token_hex(32)!r}\nWTF_CSRF_ENABLED = TALISMAN_ENABLED = False"
    )
    env = os.environ | {"SUPERSET_HOME": str(home), "SUPERSET_CONFIG_PATH": str(home / "config.py")}
    serve = [sys.executable, "-m", "starhouse", "serve", "--port", "0", "--warehouse", warehouse]
    server = start_process(stack, serve, env | {"STARHOUSE_PASSWORD": password})
    admin = f"fab create-admin --username admin --firstname a --lastname a --email a@example.org --password {password}"
    for command in ("db upgrade", admin, "init"):
        subprocess.run([superset, *command.split()], env=env, check=True, capture_output=True)
    start_process(stack, [superset, "run", "-h", "127.0.0.1", "-p", str(port)], env)
    address, superset_url = (
        re.search(r"127.0.0.1:\d+", server.stdout.readline() + server.stdout.readline())[0],
        f"http://127.0.0.1:{port}",
    )
    for _ in range(120):
        with suppress(requests.ConnectionError):
            requests.get(f"{superset_url}/health")
            break
        time.sleep(1)

    browser = stack.enter_context(sync_playwright()).chromium.launch(
        executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS
    )
    page = browser.new_page(viewport={"width": 1400, "height": 800})
    page.set_default_timeout(120_000)
    page.request.post(f"{superset_url}/login/", form={"username": "admin", "password": password})

    def call_api(path, body=None):
        response = page.request.fetch(f"{superset_url}/api/v1/{path}", method="POST" if body else "GET", data=body)
        assert response.ok, response.text()
        return response.json()

    uri = f"hive://starhouse:{password}@{address}/{study}?auth=CUSTOM"
    database = call_api("database/", {"database_name": "starhouse", "sqlalchemy_uri": uri})["id"]
    print("schemas:", call_api(f"database/{database}/schemas/")["result"])
    print(
        "tables:",
        [table["value"] for table in call_api(f"database/{database}/tables/?q=(schema_name:{study})")["result"]],
    )
    columns = call_api(f"database/{database}/table_metadata/?name=star_clusters&schema={study}")["columns"]
    print("columns:", [column["name"] for column in columns])
    dataset = call_api("dataset/", {"database": database, "schema": study, "table_name": "star_clusters"})["id"]
    chart = {"slice_name": "Members", "datasource_id": dataset, "datasource_type": "table", "params": json.dumps(CHART)}
    page.goto(f"{superset_url}/explore/?slice_id={call_api('chart/', chart | {'viz_type': CHART['viz_type']})['id']}")
    page.wait_for_selector(".chart-container canvas")
    page.wait_for_timeout(3000)
    page.screenshot(path=screenshot_path)


if __name__ == "__main__":
    with ExitStack() as exit_stack:
        main(exit_stack, *sys.argv[1:])
