from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from starhouse_udfs.steps.label_matching import count_matched_rows


@pytest.mark.parametrize("seed", range(10))
def test_matched_row_count_equals_the_maximum_over_all_permutations(seed):
    counts = np.random.default_rng(seed).integers(20, size=(3, 5))
    cells = pd.DataFrame(
        [(*index, n) for index, n in np.ndenumerate(counts) if n], columns=["label", "cluster_id", "n_rows"]
    )
    assert count_matched_rows(cells) == max(counts[range(3), groups].sum() for groups in permutations(range(5), 3))
