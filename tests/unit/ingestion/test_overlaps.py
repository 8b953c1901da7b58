"""Loading a file that was both renamed and edited, and files that only resemble one."""

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable

from starhouse_udfs.errors import InputError

CUSTOMERS = pd.DataFrame({"id": range(100), "name": [f"n{i}" for i in range(100)], "spend": np.arange(100) * 7})
EDITS = {
    "one value": lambda rows: rows.assign(spend=rows.spend.mask(rows.index == 3, -1)),
    "one null": lambda rows: rows.assign(spend=rows.spend.astype("Int64").mask(rows.index == 3)),
    "wider type": lambda rows: rows.assign(spend=rows.spend.astype(float).mask(rows.index == 3, 0.5)),
    "sorted": lambda rows: rows[::-1],
    "rows appended": lambda rows: pd.concat([rows, *(rows.assign(id=rows.id + 100 * i) for i in (1, 2, 3))]),
    "rows deleted": lambda rows: rows[70:],
    "column added": lambda rows: rows.assign(region="EU"),
    "column renamed": lambda rows: rows.rename(columns={"spend": "total", "name": "Name"}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_renamed_and_edited_file_stops_the_load_and_replace_swaps_its_rows(dataset, edit):
    dataset.load_files(old := dataset.write_csv("old.csv", CUSTOMERS), dataset.write_file("other.csv", "id\n-1\n"))
    old.unlink()
    edited = EDITS[edit](CUSTOMERS)
    new = dataset.write_csv("new.csv", edited)
    files_before = sorted(dataset.path.rglob("*"))

    with pytest.raises(InputError, match=r"new\.csv shares .*old\.csv.*--on-overlap replace.*--on-overlap add"):
        dataset.load_files(new)
    assert sorted(dataset.path.rglob("*")) == files_before

    assert "Removed the 100 rows from old.csv" in dataset.load_files(new, on_overlap="replace").format_lines()[1]
    assert dataset.read_columns("id") == [*edited.id, -1]


def test_overlap_is_found_after_compaction_and_leaves_no_extra_parts(dataset):
    dataset.load_files(
        old := dataset.write_csv("old.csv", CUSTOMERS), dataset.write_file("a.csv", "id,name,spend\n-1,a,0\n")
    )
    DeltaTable(dataset.path).optimize.compact()
    old.unlink()
    with pytest.raises(InputError, match="shares 100%"):
        dataset.load_files(dataset.write_csv("new.csv", CUSTOMERS[1:]))

    manifest = dataset.load_files(dataset.write_file("b.csv", "id,name,spend\n-2,b,0\n")).manifest
    assert {str(path.relative_to(dataset.path)) for path in dataset.path.glob("load-*/*")} == manifest.parts.keys()
    assert sorted(dataset.read_columns("id")) == list(range(-2, 100))


@pytest.mark.parametrize("distinct_row_count", [2, 6, 100, 400, 10**6])
def test_archived_daily_files_do_not_stop_the_load_but_an_edited_one_does(dataset, distinct_row_count):
    random = np.random.default_rng(distinct_row_count)
    for day in range(4):
        rows = pd.DataFrame({"site": "a", "code": random.integers(distinct_row_count, size=50 + 100 * (day % 2))})
        path = dataset.write_csv(f"in/{day}.csv", rows)
        dataset.load_files(path.parent)
        path.unlink()
    assert len(dataset.read_columns("code")) == 400

    rows.loc[5, "code"] = -1
    with pytest.raises(InputError, match=r"corrected\.csv shares .*3\.csv"):
        dataset.load_files(dataset.write_csv("in/corrected.csv", rows).parent)


def test_overlapping_file_is_added_while_the_first_still_exists(dataset):
    dataset.load_files(dataset.write_csv("a.csv", CUSTOMERS))
    dataset.load_files(dataset.write_csv("b.csv", CUSTOMERS[1:]))
    assert len(dataset.read_columns("id")) == 199
