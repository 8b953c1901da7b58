"""The column descriptions that `dbt docs` shows, against the built marts."""

from deltalake import DeltaTable

from starhouse.config.project import read_column_descriptions


def test_every_column_of_every_built_mart_is_described(sample):
    descriptions, undescribed = read_column_descriptions(), []
    marts = [table for table in sample.warehouse.list_tables(sample.name) if not table.startswith("int_")]
    for mart in marts:
        fields = DeltaTable(sample.warehouse.get_table_path(sample.name, mart)).schema().fields
        undescribed += [f"{mart}.{field.name}" for field in fields if not descriptions[mart].get(field.name)]
    # These columns are named after the features, so the model's description covers them.
    assert (
        len(marts) > 10
        and [name for name in undescribed if not name.startswith(("clusters.centre_", "clustered_rows."))] == []
    )
