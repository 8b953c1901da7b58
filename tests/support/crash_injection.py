"""Interrupt an operation at a chosen call, as SIGKILL would."""

import itertools

import pytest


class InjectedCrash(BaseException):
    """Derives from BaseException, so that `except Exception` cleanup does not run, as after a real crash."""


def run_with_injected_crash(operation, crash_after_calls, patched_functions):
    """Call `operation`, and return whether it completed.

    `patched_functions` lists (owner, attribute name) pairs. The first `crash_after_calls` calls of those
    functions, counted together, succeed. Every later call raises InjectedCrash.
    """
    call_indices = itertools.count()

    def make_failing_stub(function):
        def call_or_crash(*args, **kwargs):
            if next(call_indices) >= crash_after_calls:
                raise InjectedCrash
            return function(*args, **kwargs)

        return call_or_crash

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in patched_functions:
            patch.setattr(owner, name, make_failing_stub(getattr(owner, name)))
        try:
            operation()
        except InjectedCrash:
            return False
    return True
