"""A mock TAP service on loopback. It follows the UWS 1.0 job life cycle and responds to the queries of `fetch`."""

import gzip
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from astropy.table import Table

from starhouse.archives import tap

JOB_TEMPLATE = """<?xml version="1.0"?>
<uws:job xmlns:uws="http://www.ivoa.net/xml/UWS/v1.0" xmlns:xlink="http://www.w3.org/1999/xlink">
<uws:jobId>{id}</uws:jobId><uws:phase>{phase}</uws:phase>
<uws:results><uws:result id="result" xlink:href="{url}/async/{id}/results/result"/></uws:results>
{summary}
</uws:job>"""
ERROR_SUMMARY = '<uws:errorSummary type="fatal"><uws:message>Unknown column</uws:message></uws:errorSummary>'


class MockTapService(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), TapRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.table = Table()
        self.queries, self.phases = [], {}
        self.row_limit, self.final_phase = None, "COMPLETED"
        self.reported_row_count = None  # Overrides the result of COUNT(*).
        self.transform_response = lambda body: body
        self.error_summary, self.transient_phases = ERROR_SUMMARY, []
        # The errors to return before the correct response, by step: a status and a body, or "truncate".
        self.injected_errors = {}

    def build_result(self, query):
        top, selected = re.match(r"SELECT (TOP 1 )?(.*?) FROM", query).groups()
        if selected.startswith("COUNT"):
            return encode_votable(Table({"n": [self.reported_row_count or len(self.table)]}))
        if top:
            return encode_votable(self.table[:1])
        columns = parse_column_names(query) or self.table.colnames
        return self.transform_response(gzip.compress(encode_votable(self.table[columns][: self.row_limit])))

    def is_valid_query(self, query):
        """Return False if the query names an unknown column, or one of VizieR's computed columns."""
        return all(name in self.table.colnames and not name.startswith("_") for name in parse_column_names(query))


def parse_column_names(query):
    selected = re.match(r"SELECT (?:TOP 1 )?(.*?) FROM", query)[1]
    return [] if selected.startswith(("*", "COUNT")) else [name.strip('"') for name in selected.split(", ")]


def encode_votable(table):
    buffer = io.BytesIO()
    table.write(buffer, format="votable", tabledata_format="binary2")
    return buffer.getvalue()


class TapRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.send_injected_error("submit" if self.path == "/async" else "run"):
            return
        if self.path == "/async":
            job = len(self.server.queries)
            self.server.queries.append(form["QUERY"])
            self.server.phases[job] = "PENDING"
        else:
            job = int(self.path.split("/")[2])
            is_valid = self.server.is_valid_query(self.server.queries[job])
            self.server.phases[job] = self.server.final_phase if is_valid else "ERROR"
        self.send_complete_response(303, Location=f"{self.server.url}/async/{job}")

    def do_GET(self):
        path = urlsplit(self.path).path
        if path.startswith("/sesame"):
            self.send_complete_response(
                200, b"%J 0.853 -29.958\n" if unquote(self.path).endswith("Blanco 1") else b"#! Nothing found"
            )
        elif path.endswith("/error"):
            self.send_complete_response(200, b"Over the time limit")
        elif path.endswith("/result"):
            query = self.server.queries[int(path.split("/")[2])]
            if not self.send_injected_error("count" if "COUNT" in query else "download"):
                self.send_complete_response(200, self.server.build_result(query))
        else:
            job = int(path.split("/")[2])
            phase, transient_phases = self.server.phases[job], self.server.transient_phases
            if phase != "PENDING" and self.send_injected_error("poll"):
                return
            phase = transient_phases.pop(0) if transient_phases and phase != "PENDING" else phase
            self.send_complete_response(
                200,
                JOB_TEMPLATE.format(
                    id=job, phase=phase, url=self.server.url, summary=self.server.error_summary
                ).encode(),
            )

    def send_injected_error(self, step):
        if not self.server.injected_errors.get(step):
            return False
        if (error := self.server.injected_errors[step].pop(0)) == "truncate":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n<?xml")
        else:
            self.send_complete_response(*error)
        return True

    def do_DELETE(self):
        del self.server.phases[int(self.path.split("/")[2])]
        self.send_complete_response(303, Location=f"{self.server.url}/async")

    def send_complete_response(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def archive(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tap, "_INITIAL_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(tap, "_INITIAL_POLL_SECONDS", 0.001)
    with MockTapService() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
