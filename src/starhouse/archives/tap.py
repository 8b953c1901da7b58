"""Asynchronous TAP queries, whose responses are checked for completeness before they are saved."""

import gzip
import html
import io
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyvo
import requests
import urllib3
from astropy.io import votable
from astropy.table import Table
from requests.adapters import HTTPAdapter

from starhouse.console import print_status
from starhouse.readers import service_responses
from starhouse.readers.formats.registry import open_source
from starhouse.readers.streams import open_stream
from starhouse_udfs.errors import ConfigurationError, InputError, ServiceError, StarhouseError

# The timeout for connecting, and for each read.
_TIMEOUT_SECONDS = 120
_MAX_RETRIES = 5  # Per request.
_INITIAL_BACKOFF_SECONDS = 1.0  # The backoff doubles with each retry, so the retries take about half a minute in total.
# The statuses returned by a busy or restarting server, or by its proxy.
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_CONNECTION_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    urllib3.exceptions.HTTPError,
)
# In any other UWS phase, such as PENDING, HELD or SUSPENDED, the job may still run.
_FINAL_PHASES = ("COMPLETED", "ERROR", "ABORTED", "ARCHIVED")
_INITIAL_POLL_SECONDS = 0.1  # The first interval between requests for a job's phase.
_MAX_POLL_SECONDS = 30.0  # The longest such interval.
_POLL_GROWTH_FACTOR = 1.5  # The ratio of successive intervals.


class _RetryingSession(requests.Session):
    """A session that retries on transient HTTP statuses and sets a timeout, which pyvo does not."""

    def __init__(self) -> None:
        super().__init__()
        retry = urllib3.Retry(
            total=_MAX_RETRIES,
            connect=0,
            read=False,
            allowed_methods=("GET", "POST"),
            status_forcelist=_TRANSIENT_STATUS_CODES,
            backoff_factor=_INITIAL_BACKOFF_SECONDS,
            respect_retry_after_header=False,  # A Retry-After header may ask for hours.
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def request(self, *args: Any, **options: Any) -> requests.Response:
        options["timeout"] = _TIMEOUT_SECONDS
        return super().request(*args, **options)


class TapService:
    """A client for the TAP service at `url`."""

    def __init__(self, url: str, job_timeout_seconds: float, row_limit: int | None = None) -> None:
        """`row_limit` is the service's own maximum number of rows in a response, if it is known."""
        self.url = url
        self.job_timeout_seconds = job_timeout_seconds
        self.row_limit = row_limit
        self._session = _RetryingSession()

    def run_query(self, query: str) -> Table:
        """Run an ADQL `query` whose result is small enough for memory, and return the result."""
        with self._run_job(query) as job:
            self._download_result(job, buffer := io.BytesIO())
            buffer.seek(0)
            return pyvo.dal.TAPResults(votable.parse(buffer, verify="ignore")).to_table()

    def download_votable(self, columns: list[str], source: str, target: Path, max_rows: int) -> int:
        """Save `SELECT columns FROM source` to `target` as a VOTable, atomically, and return its number of rows.

        A service may truncate a response without reporting it, so the rows are counted first. A count above `max_rows`
        or `row_limit` raises an error before the download.
        """
        expected_row_count = int(self.run_query(f"SELECT COUNT(*) AS n FROM {source}")[0][0])
        if not expected_row_count:
            raise InputError("The query matches no rows; widen the cone or loosen its limits.")
        if self.row_limit is not None and expected_row_count > self.row_limit:
            raise ServiceError(
                f"The query matches {expected_row_count:,} rows, "
                f"and {self.url} returns at most {self.row_limit:,}; "
                "narrow it with --radius, --g-limit or --min-parallax, or fetch smaller cones and load them together."
            )
        if expected_row_count > max_rows:
            raise ConfigurationError(
                f"The query matches {expected_row_count:,} rows, more than --max-rows {max_rows:,}; "
                "narrow it with --radius, --g-limit or --min-parallax, or raise --max-rows."
            )
        print_status(f"Fetching {expected_row_count:,} rows from {self.url}")
        with tempfile.TemporaryDirectory(prefix=".starhouse-", dir=target.parent) as staging_directory:
            response_path, staged_path = Path(staging_directory, "response"), Path(staging_directory, "staged")
            # MAXREC is one above the count, since some services report an overflow when a response only reaches it.
            query = f"SELECT {', '.join(columns)} FROM {source}"
            with self._run_job(query, expected_row_count + 1) as job, response_path.open("wb") as response_file:
                self._download_result(job, response_file)
            self._validate_response(response_path, expected_row_count)
            # The Gaia Archive compresses its responses and VizieR does not. The suffix of `target` determines the
            # output's compression.
            with (
                open_stream(response_path) as stream,
                (gzip.open if target.suffix == ".gz" else open)(staged_path, "wb") as file,
            ):
                shutil.copyfileobj(stream, file)
            staged_path.replace(target)
        return expected_row_count

    def _download_result(self, job: pyvo.dal.AsyncTAPJob, file: IO[bytes]) -> None:
        def restart_download() -> None:
            file.seek(0)
            file.truncate()
            with self._session.get(job.result_uri or f"{job.url}/results/result", stream=True) as response:
                if not response.ok:
                    raise requests.HTTPError(_describe_response(response))
                file.writelines(response.iter_content(1 << 20))

        _retry_on_connection_error(restart_download)

    def _validate_response(self, response_path: Path, expected_row_count: int) -> None:
        try:
            with open_source(response_path) as source:
                row_count = sum(len(chunk.lines) for chunk in source.chunks)
        except StarhouseError as error:
            raise ServiceError(
                f"The response of {self.url} is invalid ({error}), so nothing was saved; try again."
            ) from None
        if row_count != expected_row_count:
            raise ServiceError(
                f"{self.url} sent {row_count:,} of {expected_row_count:,} rows, so nothing was saved; "
                "fetch smaller cones and load them together."
            )

    @contextmanager
    def _run_job(self, query: str, max_rows: int | None = None) -> Iterator[pyvo.dal.AsyncTAPJob]:
        """Run `query` and yield the completed job. Delete it on any exit, since jobs count towards a quota."""
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                pyvo.dal.AsyncTAPJob.create(self.url, query, maxrec=max_rows, session=self._session) as job,
            ):
                _retry_on_connection_error(job.run)
                self._wait_for_job(job)
                yield job
        except (pyvo.dal.DALAccessError, requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            if isinstance(error, pyvo.dal.DALQueryError) or getattr(error, "code", None) == requests.codes.bad_request:
                raise ServiceError(
                    f"{self.url} rejected the query ({_describe_error(error)}); check the request."
                ) from None
            raise ServiceError(
                f"No complete response came from {self.url} ({_describe_error(error)}), so nothing was saved; "
                "check the network, or try again later."
            ) from None

    def _wait_for_job(self, job: pyvo.dal.AsyncTAPJob) -> None:
        deadline, poll_seconds = time.monotonic() + self.job_timeout_seconds, _INITIAL_POLL_SECONDS
        while (state := _retry_on_connection_error(lambda: job.job)).phase not in _FINAL_PHASES:
            if (remaining_seconds := deadline - time.monotonic()) <= 0:
                raise ServiceError(
                    f"The job at {self.url} is still {state.phase} after {self.job_timeout_seconds / 60:g} minutes, "
                    "so nothing was saved; try again later, or raise --wait."
                )
            time.sleep(min(poll_seconds, remaining_seconds))
            poll_seconds = min(poll_seconds * _POLL_GROWTH_FACTOR, _MAX_POLL_SECONDS)
        if state.phase == "COMPLETED":
            return
        reason = self._fetch_failure_reason(job, state)
        if state.phase == "ERROR":
            raise ServiceError(f"{self.url} rejected the query ({reason}); check the request.")
        raise ServiceError(
            f"{self.url} {state.phase.lower()} the job ({reason}), so nothing was saved; "
            "try again, or fetch smaller cones and load them together."
        )

    def _fetch_failure_reason(self, job: pyvo.dal.AsyncTAPJob, state: Any) -> str:
        """Return the message in the job's error summary or, if that is empty, at its /error endpoint."""
        message = getattr(state.errorsummary, "message", None)
        if reason := service_responses.format_single_line(getattr(message, "content", None) or ""):
            return reason
        with suppress(requests.RequestException):
            response = self._session.get(f"{job.url}/error")
            reason = _extract_message(response) if response.ok else ""
        return reason or "it gave no reason"


def _retry_on_connection_error[Result](operation: Callable[[], Result]) -> Result:
    """Call `operation`, retrying if its connection breaks. The session cannot retry once a response has started."""
    for attempt in range(_MAX_RETRIES):
        try:
            return operation()
        except (pyvo.dal.DALServiceError, *_CONNECTION_ERRORS) as error:
            if not isinstance(_get_cause(error), _CONNECTION_ERRORS):
                raise
        time.sleep(_INITIAL_BACKOFF_SECONDS * 2**attempt)
    return operation()


def _get_cause(error: Exception) -> Exception:
    return getattr(error, "cause", None) or error


def _extract_message(response: requests.Response) -> str:
    """Return the error message in a response whose body is a VOTable, HTML or plain text."""
    without_markup = re.sub(r"(?is)<(head|style|script)\b.*?</\1>|<[a-z/?!][^>]*>", " ", response.text)
    return service_responses.find_error_message(response.text) or service_responses.format_single_line(
        html.unescape(without_markup)
    )


def _describe_response(response: requests.Response) -> str:
    return f"{response.status_code}: {_extract_message(response) or response.reason}"


def _describe_error(error: Exception) -> str:
    cause = _get_cause(error)
    if isinstance(cause, requests.HTTPError) and cause.response is not None:
        return _describe_response(cause.response)
    return (
        "cannot connect"
        if isinstance(cause, requests.ConnectionError)
        else service_responses.format_single_line(str(error))
    )
