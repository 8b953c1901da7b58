"""The write lock of a warehouse on S3: a lease object that its holder rewrites every few seconds.

Each write is conditional on the previous ETag, so only one of two competing writers succeeds, and a stalled holder
detects the loss of its lease before it publishes. The object also stores the publication state, which outlives the
holder. A publication takes effect by a write of that state, so it is impossible without the lease. The protocol never
compares the clocks of two machines.

The object is JSON with these fields:

- `holder`: a description of the holding process, or null after a release.
- `token`: a random ID of the `Lease` instance that wrote the object.
- `note`: the publication state, which `s3_publisher` defines.
- `write`: a nonce. The ETag is a hash of the content, so the content must differ on each write.
"""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from starhouse.storage.object_path import ObjectPath
from starhouse.storage.ownership import make_collision_error
from starhouse.storage.process_lock import describe_process, print_wait_status
from starhouse_udfs.errors import LeaseLostError, StarhouseError

LEASE_FILE_NAME = ".lease"
# The interval between the holder's renewals.
RENEWAL_INTERVAL_SECONDS = 2.0
# A waiting writer acquires a lease that it has observed unchanged for this long. As a safety margin, the holder treats
# a renewal as valid for half of this time.
EXPIRY_SECONDS = 20.0
# The interval between a waiting writer's reads of the lease.
POLL_INTERVAL_SECONDS = 0.5


def read_lease(root: ObjectPath) -> tuple[dict[str, Any], str | None]:
    """Return the fields and the ETag of the lease in `root`. A missing lease has no holder and no ETag."""
    with suppress(FileNotFoundError), (file := root / LEASE_FILE_NAME).open_store() as store:
        response = store.get(str(file.key))
        e_tag = response.meta["e_tag"]
        with suppress(ValueError):
            fields = json.loads(bytes(response.bytes()))
            if isinstance(fields, dict) and fields.keys() >= {"holder", "token", "note"}:
                return fields, e_tag
        raise make_collision_error(file, "starhouse's lease")
    return {"holder": None, "token": None, "note": {}}, None


class Lease:
    """One writer's handle on the lease of the warehouse at `root`."""

    def __init__(self, root: ObjectPath) -> None:
        self.root = root
        self.thread_id = threading.get_ident()
        self.publication_state: dict[str, Any] = {}
        self._token = uuid.uuid4().hex
        self._holder = ""
        self._e_tag: str | None = None
        self._valid_until = 0.0  # in seconds since the epoch
        self._write_mutex = threading.RLock()

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Block until the lease is acquired, renew it in a background thread, and release it on exit."""
        self.acquire()
        stop_event = threading.Event()
        renewal_thread = threading.Thread(target=self._renew_until_stopped, args=[stop_event], daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            stop_event.set()
            renewal_thread.join()
            with suppress(StarhouseError):  # A lease that cannot be released expires.
                self.release()

    def acquire(self) -> None:
        """Block until the lease is released or expires, then become its holder and load the publication state."""
        self._holder = describe_process()
        observed_e_tag, observed_at, has_printed_status = None, 0.0, False
        while True:
            fields, self._e_tag = read_lease(self.root)
            if self._e_tag != observed_e_tag:
                observed_e_tag, observed_at = self._e_tag, time.monotonic()
            if not fields["holder"] or time.monotonic() - observed_at > EXPIRY_SECONDS:
                self.publication_state = fields["note"]
                if self._compare_and_swap(self._holder):
                    return
            elif not has_printed_status:
                print_wait_status(fields["holder"])
                has_printed_status = True
            time.sleep(POLL_INTERVAL_SECONDS)

    def renew_lease(self, publication_state: dict[str, Any] | None = None) -> None:
        """Rewrite the lease, with `publication_state` if given. Raise LeaseLostError if another writer acquired it."""
        with self._write_mutex:
            if publication_state is not None:
                self.publication_state = publication_state
            if not self._compare_and_swap(self._holder):
                self._valid_until = 0.0
                raise LeaseLostError(
                    f"The warehouse's lease was lost to another writer of {self.root} while this process was stalled; "
                    "run the command again."
                )

    def check_held(self) -> None:
        """Raise LeaseLostError if the lease is lost. This sends no request while the last renewal is valid."""
        # Unlike the monotonic clock, the wall clock advances while the machine is suspended.
        if time.time() > self._valid_until:
            self.renew_lease()

    def release(self) -> None:
        """Clear the lease's holder and keep the publication state. Do nothing if the lease is already lost."""
        with self._write_mutex:
            self._compare_and_swap(None)

    def _renew_until_stopped(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(RENEWAL_INTERVAL_SECONDS):
            with suppress(StarhouseError):  # The next write to the warehouse raises the same error.
                self.renew_lease()

    def _compare_and_swap(self, holder: str | None) -> bool:
        """Write the lease unless another writer has changed it, and return whether the write succeeded."""
        started_at, file = time.time(), self.root / LEASE_FILE_NAME
        fields = {"holder": holder, "token": self._token, "note": self.publication_state, "write": uuid.uuid4().hex}
        content = json.dumps(fields).encode()
        try:
            with file.open_store() as store:
                mode = {"e_tag": self._e_tag} if self._e_tag else "create"
                self._e_tag = store.put(str(file.key), content, mode=mode, use_multipart=False)["e_tag"]
        except FileExistsError, FileNotFoundError:
            stored_fields, stored_e_tag = read_lease(self.root)
            if stored_fields["token"] != self._token or stored_e_tag == self._e_tag:
                return False
            # An earlier write by this instance succeeded, but its response was lost.
            self._e_tag = stored_e_tag
            return self._compare_and_swap(holder)
        self._valid_until = started_at + EXPIRY_SECONDS / 2
        return True
