"""A study as one self-contained HTML page, with its figures also saved as PDF files."""

from starhouse.report.writer import write_report

__all__ = ["write_report"]
