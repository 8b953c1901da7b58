"""The section on the filter funnel and the quality checks."""

from collections.abc import Callable, Iterator

from starhouse.report.blocks import QUERY_ROW_LIMIT, Block, Heading, Note, Section, build_table
from starhouse.report.plotting import FigureWriter
from starhouse.report.study_tables import StudyTables

FUNNEL_COLUMNS = {
    "branch": "Branch",
    "cut": "Cut",
    "rows_in": "Rows in",
    "rows_removed": "Removed",
    "rows_out": "Rows out",
}
CHECK_COLUMNS = {
    "suite": "Suite",
    "description": "Expectation",
    "severity": "Severity",
    "success": "Held",
    "details": "Details",
}


def prepare_section(tables: StudyTables) -> Callable[[FigureWriter], Section] | None:
    """Submit the queries and return the section's builder, or None if the study has neither table."""
    if not tables.table_names & {"filter_funnel", "quality_results"}:
        return None
    funnel = tables.submit_query("filter_funnel", max_rows=QUERY_ROW_LIMIT)
    checks = tables.submit_query("quality_results")

    def build_blocks() -> Iterator[Block]:
        if not funnel().empty:
            yield Heading("Filter funnel")
            yield Note("Each branch starts from every loaded row. A row is counted at the first cut that it fails.")
            yield build_table(
                "filter_funnel", funnel().assign(branch=funnel().branch.drop_duplicates()), FUNNEL_COLUMNS
            )
        if not checks().empty:
            yield Heading("Quality results")
            yield Note(f"{checks().success.sum()} of {len(checks())} expectations held.")
            described = checks().assign(description=checks().description.fillna(checks().expectation))
            yield build_table("quality_results", described, CHECK_COLUMNS, is_highlighted=~checks().success)

    return lambda _: Section("Data", list(build_blocks()))
