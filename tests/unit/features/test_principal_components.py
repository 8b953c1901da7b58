import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from starhouse_udfs.preprocessing.principal_components import compute_principal_components


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.integers(0, 10**6), st.integers(2, 8), st.floats(0.05, 0.99))
def test_variance_fraction_selects_the_same_components_as_scikit_learn(seed, p, variance_fraction):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(50, p)) @ rng.normal(size=(p, p))
    loadings, explained_fractions = compute_principal_components(np.cov(values.T), variance_fraction)
    expected = PCA(variance_fraction).fit(values)
    np.testing.assert_allclose(explained_fractions, expected.explained_variance_ratio_)
    np.testing.assert_allclose(loadings, expected.components_, atol=1e-6)
