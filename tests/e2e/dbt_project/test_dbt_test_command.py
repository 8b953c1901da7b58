"""`dbt test` on the sample. Marts that the sample lacks are tested with the studies that build them."""

from tests.support.dbt_checks import run_dbt_tests


def test_sample_study_passes_every_dbt_test(dbt, sample):
    # No data test reads k, and the unit tests must override it, so setting it changes no result.
    run_dbt_tests(dbt, sample, k=3)
