"""`_row` is the row's number in its file, wherever the malformed rows are."""

import numpy as np
import pytest

from starhouse.readers import limits
from starhouse.readers.formats import text

MALFORMED_ROWS = ["{},1.5", "{},1.5,2.5,extra", "{},#DIV/0!,2.5"]
ROW_COUNT = 400


@pytest.mark.parametrize("seed", range(8))
def test_malformed_and_empty_rows_keep_their_numbers(reader, monkeypatch, seed):
    monkeypatch.setattr(text, "_FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 500)
    random = np.random.default_rng(seed)
    rows = {number: f"{number},1.5,2.5" for number in range(1, ROW_COUNT + 1)}
    trailing_count = seed % 3
    malformed = {1, *random.integers(2, 390, 6), *range(ROW_COUNT + 1 - trailing_count, ROW_COUNT + 1)}
    empty = set(random.integers(2, 390, 6)) - malformed
    rows |= {number: random.choice(MALFORMED_ROWS).format(number) for number in malformed} | dict.fromkeys(empty, ",,")

    result = reader("\n".join(["number,x,y", *rows.values(), ""]))

    assert result["_row"] == result["number"] == sorted(rows.keys() - malformed - empty)
    assert result.file_table.trailing_malformed_count == trailing_count
