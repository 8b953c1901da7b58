"""The `starhouse simulate` command."""

import pandas as pd
import pytest


def test_simulate_release_dr4_writes_biased_parallaxes_and_smaller_errors(starhouse, tmp_path):
    for release in ("dr3", "dr4"):
        assert starhouse("simulate", tmp_path / f"{release}.parquet", "--stars", "600", "--release", release).code == 0
    dr3, dr4 = (pd.read_parquet(tmp_path / f"{release}.parquet") for release in ("dr3", "dr4"))
    assert set(dr4) - set(dr3) == {"ref_epoch", "tentative_parallax_bias"}
    assert set(dr4.ref_epoch) == {2017.5}
    assert dr4.tentative_parallax_bias.between(-0.066, -0.046).all()
    assert (dr4.parallax - dr3.parallax).median() == pytest.approx(-0.056, abs=0.003)
    assert (dr4.parallax_error / dr3.parallax_error).median() == pytest.approx(0.7)
    assert ((dr4.pmra_error * dr4.pmdec_error) ** 0.5 / dr4.parallax_error).median() == pytest.approx(0.55, abs=0.01)
