"""The interfaces through which the readers access storage. The caller implements them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

if TYPE_CHECKING:
    from deltalake import DeltaTable


class InputPath(Protocol):
    """The subset of `pathlib.Path` that the readers require of a local path or of an object on S3."""

    @property
    def name(self) -> str: ...

    def __truediv__(self, name: str, /) -> Self: ...

    def with_name(self, name: str) -> Self: ...

    def is_file(self) -> bool: ...

    def is_dir(self) -> bool: ...

    def open(self, mode: str) -> Any: ...

    def read_text(self) -> str: ...


class InputStorage(NamedTuple):
    """The operations on an input path that may require credentials."""

    # Copies a remote file to a local path, and creates the parent directories.
    download_file: Callable[[Any, Path], None]
    open_delta_table: Callable[[Any], DeltaTable]
