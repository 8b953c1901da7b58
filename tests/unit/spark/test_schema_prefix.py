"""The prefix that keeps the warehouse's schemas apart from those of a Spark Connect server."""

import pytest

from starhouse.spark import schema_aliases


@pytest.mark.parametrize(
    "sql",
    [
        "select raw.x, 'raw.sky', s.raw.sky from @raw.sky as raw, raw.external_view -- raw.sky",
        "create or replace table `@raw`.`new` as select * from @RAW . sky join global_temp.@view using (id)",
        "select * from global_temp.external_view where raw in (1)",
        "show tables in @raw",
    ],
)
def test_add_schema_prefix_changes_only_managed_names(sql):
    """Each @ in `sql` marks a position at which the prefix is expected."""
    managed_names = {("raw", "sky"), ("global_temp", "view")}
    assert schema_aliases.add_schema_prefix(sql.replace("@", ""), {"raw"}, managed_names) == sql.replace(
        "@", schema_aliases.SCHEMA_PREFIX
    )
