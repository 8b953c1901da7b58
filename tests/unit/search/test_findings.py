"""The number format of the search's findings."""

import numpy as np
import pytest

from starhouse.report.findings.search import format_with_error


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [(2328.6, 55, "2,330 ± 60"), (135.74, 0.18, "135.74 ± 0.18"), (14_123, 2240, "14,100 ± 2,200"), (np.nan, 1, "")],
)
def test_distance_is_rounded_to_the_precision_of_its_error(value, error, expected):
    assert format_with_error(value, error) == expected
