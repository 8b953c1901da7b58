"""The result of a load, and its console output."""

from dataclasses import dataclass, field
from pathlib import Path

from starhouse.ingestion.manifest import Manifest
from starhouse.ingestion.parts import LoadedFile
from starhouse.text import format_count

# The maximum number of warnings that are printed. The view `loaded_files` has all of them.
_MAX_PRINTED_WARNINGS = 12


@dataclass
class LoadSummary:
    """The result of `ingest_files`."""

    dataset: str
    manifest: Manifest
    # The manifest entries of the requested files.
    files: list[LoadedFile]
    # The files that this load read.
    added: list[LoadedFile] = field(default_factory=list)
    removed: list[LoadedFile] = field(default_factory=list)
    # Maps the path of each skipped duplicate to the path of the file that has the same content.
    copies: dict[str, str] = field(default_factory=dict)

    @property
    def has_changed(self) -> bool:
        return bool(self.added or self.removed)

    @property
    def malformed_row_count(self) -> int:
        """The number of malformed rows in the requested files."""
        return sum(file.malformed for file in self.files)

    @property
    def warnings(self) -> list[str]:
        """The warnings of the requested files, each prefixed with the file's name."""
        warnings_by_path = [(file.path, warning) for file in self.files for warning in file.notices]
        warnings_by_path += [
            (copy, f"the file is a copy of {original}, so it was skipped") for copy, original in self.copies.items()
        ]
        return [f"{Path(path).name}: {warning}." for path, warning in warnings_by_path]

    def format_lines(self) -> list[str]:
        """Return the lines that the CLI prints."""
        contents = f"{format_count(self.manifest.rows, 'row')}"
        contents += "" if self.manifest.origin else f" from {format_count(len(self.manifest.files), 'file')}"
        contents += {None: "", "SIM": " (simulated)"}.get(self.manifest.release, f" (Gaia {self.manifest.release})")
        table_name = f"raw.{self.dataset}"
        if not self.has_changed:
            lines = [f"Already loaded: {table_name} holds {contents}."]
        elif len(self.added) == len(self.manifest.files):
            lines = [f"Loaded {contents} into {table_name}."]
        else:
            lines = [f"Loaded {_format_row_count(self.added)}; {table_name} now holds {contents}."]
        if self.removed and not self.manifest.origin:
            lines.append(f"Removed the {_format_row_count(self.removed)} that it held before.")
        if self.malformed_row_count:
            first_file = next(file for file in self.files if file.malformed)
            lines += [
                f"Rejected {format_count(self.malformed_row_count, 'malformed row')}; "
                f"the first is in {Path(first_file.path).name}, {first_file.first_malformed}.",
                f"  To see them: starhouse sql \"select * from malformed_rows where dataset = '{self.dataset}'\"",
            ]
        warnings = self.warnings
        lines += [f"Notice: {warning}" for warning in warnings[:_MAX_PRINTED_WARNINGS]]
        if len(warnings) > _MAX_PRINTED_WARNINGS:
            lines.append(
                f"{format_count(len(warnings) - _MAX_PRINTED_WARNINGS, 'more notice')} can be read in "
                "the view loaded_files."
            )
        return lines


def _format_row_count(files: list[LoadedFile]) -> str:
    source = Path(files[0].path).name if len(files) == 1 else format_count(len(files), "file")
    return f"{format_count(sum(file.rows for file in files), 'row')} from {source}"
