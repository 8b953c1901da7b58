"""Run dbt's data tests and unit tests on a study that is already built."""

from collections.abc import Callable
from typing import Any


def run_dbt_tests(dbt: Callable[..., object], study: Any, *selection: str, **settings: object) -> None:
    """Run `dbt test` on the models in `selection` (by default all), with `settings` as vars.

    `dbt` is the fixture of that name. Raises if a test fails, or if `settings` disables a selected model.
    """
    strict_options = ("--warn-error-options", '{"error": ["NothingToDo", "NoNodesForSelectionCriteria"]}')
    select_options = ("--select", *selection) if selection else ()
    dbt(study.warehouse, "test", *strict_options, *select_options, study=study.name, **settings)
