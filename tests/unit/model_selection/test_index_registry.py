import pytest

from tests.support.dbt_context import load_macros


def test_unknown_index_raises_an_error_that_lists_the_valid_names():
    with pytest.raises(ValueError, match=r"no 'silouette'.*silhouette"):
        load_macros(1, indices=["silouette"]).get_configured_indices()
