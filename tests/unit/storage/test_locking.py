"""The write lock excludes other threads and processes, and is reentrant for its holder."""

import fcntl
import os
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from starhouse.pipeline.context import RunContext, get_active_context
from starhouse.storage.locking import get_lock_descriptors
from starhouse.storage.warehouse import Warehouse

# How long a second writer is observed to be blocked.
BLOCKED_SECONDS = 0.3


@pytest.mark.parametrize("storage", ["tmp_path", "s3"])
@pytest.mark.parametrize("second_name", ["first", "second"])
def test_a_second_thread_waits_for_the_writer_of_any_warehouse(storage, second_name, request, capsys):
    root, events = request.getfixturevalue(storage), []

    def acquire_second_lock():
        with Warehouse.from_location(root / second_name).acquire_write_lock():
            events.append("second")

    with ThreadPoolExecutor(1) as executor, (warehouse := Warehouse.from_location(root / "first")).acquire_write_lock():
        with warehouse.acquire_write_lock():  # The holder may re-enter the lock.
            second_writer = executor.submit(acquire_second_lock)
        wait([second_writer], BLOCKED_SECONDS)
        events.append("first")
    second_writer.result()
    assert events == ["first", "second"]
    assert "Waiting for another thread" in capsys.readouterr().err


@pytest.mark.parametrize("storage", ["tmp_path", "s3"])
def test_the_holder_reenters_the_lock_through_another_warehouse_object(storage, request, capsys):
    root = request.getfixturevalue(storage)
    with Warehouse.from_location(root).acquire_write_lock():
        lock_descriptors = get_lock_descriptors()
        with Warehouse.from_location(root).acquire_write_lock():
            assert get_lock_descriptors() == lock_descriptors
    assert (len(lock_descriptors), get_lock_descriptors()) == (int(storage == "tmp_path"), [])
    assert "Waiting" not in capsys.readouterr().err


def test_the_file_lock_is_held_until_the_outermost_block_exits(tmp_path):
    with Warehouse.from_location(tmp_path).acquire_write_lock():
        with Warehouse.from_location(tmp_path).acquire_write_lock():
            inherited_descriptor = os.dup(*get_lock_descriptors())  # This stands for the JVM's copy.
        with (tmp_path / ".lock").open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    with os.fdopen(inherited_descriptor), (tmp_path / ".lock").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_an_active_context_is_visible_only_to_its_own_thread_and_block(tmp_path):
    with RunContext.from_location(tmp_path).activate_context() as context, ThreadPoolExecutor(1) as executor:
        assert (get_active_context(), executor.submit(get_active_context).result()) == (context, None)
    assert get_active_context() is None
