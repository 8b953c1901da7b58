"""A stub of dbt's Jinja context, which requires neither Spark nor a study.

The stub dataset has 10 million rows and the columns of a Gaia catalogue and of a trace. Tests call `load_macros`.
sqlfluff's Jinja templater loads this package as its library, and renders models with the names on the last line.
"""

import re
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, NoReturn

from jinja2 import Environment, Template

from starhouse import settings
from starhouse.config.project import get_project_directory
from starhouse.sql import quote_identifier, quote_string
from starhouse_udfs import thresholds
from starhouse_udfs.preprocessing.longitudes import is_longitude_name

_COLUMNS = [
    {"name": name, "original": name, "type": "double"}
    for name in ("source_id", "rate", "time", *settings.ASTROMETRY_COLUMNS)
]


class _StubAdapter:
    quote = staticmethod(quote_identifier)
    sql_string = staticmethod(quote_string)
    is_longitude_name = staticmethod(is_longitude_name)

    def compute_file_digest(self, path: str) -> str:
        return ""

    def get_threshold(self, name: str) -> float:
        return float(getattr(thresholds, name))

    def get_raw_columns(self, dataset: str | None = None) -> list[dict[str, str]]:
        return _COLUMNS

    def find_raw_column(self, name: str, dataset: str | None = None) -> dict[str, str] | None:
        return next((column for column in _COLUMNS if column["name"] == name), None)

    def get_raw_row_count(self) -> int:
        return 10**7

    def get_trailing_malformed_counts(self) -> list[int]:
        return [1, 0]

    def is_key_column(self, column: str) -> bool:
        return True

    def has_partial_column(self, column: str) -> bool:
        return True


class _MacroReturn(Exception):
    """Carries the value of dbt's `return()` out of a macro, which otherwise can only render a string."""


def _raise_macro_return(value: object) -> NoReturn:
    raise _MacroReturn(value)


def _raise_compiler_error(message: str) -> NoReturn:
    raise ValueError(message)


@cache
def _compile_templates() -> dict[str, Template]:
    """Compile one template per macro, as dbt does, so that each call uses the context and `return` exits one macro."""
    environment = Environment(extensions=["jinja2.ext.do"])
    source = "".join(path.read_text() for path in (get_project_directory() / "macros").rglob("*.sql"))
    blocks = re.finditer(r"{%-? macro (\w+).*?endmacro -?%}", source, re.DOTALL)
    return {block[1]: environment.from_string(block[0]) for block in blocks}


def _build_context(**overrides: object) -> dict[str, Any]:
    values = settings.resolve_defaults(settings.defaults() | {"study": "study", "dataset": "dataset"} | overrides, list)
    return {
        "var": values.get,
        "adapter": _StubAdapter(),
        "exceptions": SimpleNamespace(raise_compiler_error=_raise_compiler_error),
        "execute": False,
    }


def load_macros(n_features: int, **overrides: object) -> Any:
    """Return a namespace of all macros, for `n_features` features x0, x1, ... and the settings in `overrides`.

    For example, `load_macros(1).is_finite("x0")` returns a SQL condition.
    """
    features = [f"x{index}" for index in range(n_features)]
    context = _build_context(features=features, scaling=["standard"], **overrides) | {"return": _raise_macro_return}

    def make_macro_caller(name: str) -> Callable[..., object]:
        def call_macro(*args: object, **kwargs: object) -> object:
            try:
                return compiled_macros[name](*args, **kwargs)
            except _MacroReturn as macro_return:
                return macro_return.args[0]

        return call_macro

    context |= {name: make_macro_caller(name) for name in _compile_templates()}
    compiled_macros = {
        name: getattr(template.make_module(context), name) for name, template in _compile_templates().items()
    }
    return SimpleNamespace(**context)


var, adapter, exceptions, execute = map(_build_context().get, ("var", "adapter", "exceptions", "execute"))
