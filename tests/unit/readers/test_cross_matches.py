"""Files with two astrometric solutions, in the layouts that pandas, Polars, astropy, TOPCAT and CDS X-Match produce."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy.table import Table, join

from starhouse_udfs.errors import InputError

RNG = np.random.default_rng(0)
SOLUTION = ["parallax", "pmra", "pmdec"]
NAMES = ["ra", "dec", "parallax", "parallax_error", "pmra", "pmra_error", "pmdec", "pmdec_error", "phot_g_mean_mag"]
VIZIER_ALIASES = ["Source", "RA_ICRS", "DE_ICRS", "Plx", "e_Plx", "pmRA", "e_pmRA", "pmDE", "e_pmDE", "Gmag"]
VIZIER_NAMES = dict(zip(["source_id", *NAMES], VIZIER_ALIASES, strict=True))


def make_catalogue(names):
    return pd.DataFrame({"source_id": IDS} | {name: RNG.uniform(1, 9, len(IDS)).round(4) for name in names})


IDS = RNG.integers(2**54, 2**55, 12) << 7
GAIA = make_catalogue(NAMES)
OTHER_CATALOGUES = {
    "motions": make_catalogue(["pmra", "pmdec"]),
    "solution": make_catalogue(["ra", "dec", *SOLUTION]),
    "with errors": make_catalogue(["ra", "dec", "pmra", "pmra_error", "pmdec", "pmdec_error", "vmag"]),
}


def make_pandas_join(*suffixes):
    return lambda left, right: left.merge(right, on="source_id", suffixes=suffixes)


def concatenate_columns(left, right):
    return pd.concat([left, right], axis=1)


def join_like_topcat(left, right):
    shared_names = set(left) & set(right)
    return concatenate_columns(
        *(t.rename(columns={c: f"{c}_{n}" for c in shared_names}) for n, t in [(1, left), (2, right)])
    )


JOINS = {
    "pandas": make_pandas_join("_x", "_y"),
    "named": make_pandas_join("_first", "_second"),
    "polars": lambda left, right: pl.from_pandas(left).join(pl.from_pandas(right), "source_id").to_pandas(),
    "astropy": lambda left, right: join(Table.from_pandas(left), Table.from_pandas(right), "source_id").to_pandas(),
    "topcat": join_like_topcat,
    "repeated names": concatenate_columns,
    "every column": lambda left, right: concatenate_columns(left.add_suffix("_1"), right.add_suffix("_2")),
}


def assert_columns_equal(result, expected):
    actual = result.table.to_pandas().sort_values("source_id", ignore_index=True)
    pd.testing.assert_frame_equal(actual[list(expected)], expected.sort_values("source_id", ignore_index=True))


@pytest.mark.parametrize("join_name", JOINS)
@pytest.mark.parametrize("other", OTHER_CATALOGUES)
@pytest.mark.parametrize("order", [1, -1])
def test_join_selects_all_gaia_columns_and_warns(reader, join_name, other, order):
    result = reader(JOINS[join_name](*[GAIA, OTHER_CATALOGUES[other]][::order]).to_csv(index=False))
    assert_columns_equal(result, GAIA)
    assert "more than one set of astrometry" in result.file_table.warnings[0]


@pytest.mark.parametrize("other", OTHER_CATALOGUES)
@pytest.mark.parametrize("order", [1, -1])
def test_join_with_vizier_aliases_selects_the_gaia_columns(reader, other, order):
    tables = [GAIA.rename(columns=VIZIER_NAMES), OTHER_CATALOGUES[other].drop(columns="source_id")]
    assert_columns_equal(reader(concatenate_columns(*tables[::order]).to_csv(index=False)), GAIA)


@pytest.mark.parametrize(
    "name_format", ["{}_x", "{}_1", "{}_gaia", "gaia_{}", "{}_gaia_dr3", "{}_t1", "g.{}", "GaiaDR3.{}"]
)
def test_same_tag_on_every_column_is_removed_without_warning(reader, name_format):
    result = reader(GAIA.rename(columns=name_format.format).to_csv(index=False))
    assert_columns_equal(result, GAIA)
    assert not result.file_table.warnings


def test_errors_of_the_other_catalogue_are_not_selected(reader):
    without_errors = GAIA.drop(columns=["pmra_error", "pmdec_error"])
    result = reader(JOINS["pandas"](OTHER_CATALOGUES["with errors"], without_errors).to_csv(index=False))
    assert_columns_equal(result, without_errors)
    assert "pmra_error" not in result.table.column_names


@pytest.mark.parametrize("suffixes", [("_x", "_y"), ("_dr2", "_dr3"), ("", "_2")])
def test_ambiguous_solutions_are_rejected_unless_overridden_or_equal(reader, suffixes):
    other = make_catalogue(NAMES)
    text = make_pandas_join(*suffixes)(other, GAIA).to_csv(index=False)
    with pytest.raises(InputError, match=f"pmdec{suffixes[0]} or parallax{suffixes[1]}.*--column parallax="):
        reader(text)
    assert_columns_equal(reader(text, parallax=f"parallax{suffixes[1]}"), GAIA)
    assert_columns_equal(reader(text, pmra=f"pmra{suffixes[0]}"), other)
    assert_columns_equal(reader(make_pandas_join("_x", "_y")(GAIA, GAIA).to_csv(index=False)), GAIA)


@pytest.mark.parametrize("order", [1, -1])
def test_duplicated_positions_and_magnitudes_come_from_the_table_with_the_parallax(reader, order):
    result = reader(
        JOINS["pandas"](*[GAIA, make_catalogue(["ra", "dec", "phot_g_mean_mag"])][::order]).to_csv(index=False)
    )
    assert_columns_equal(result, GAIA)
    assert "columns of more than one catalogue" in result.file_table.warnings[0]


@pytest.mark.parametrize("reorder", [sorted, reversed])
def test_reordered_columns_are_mapped_by_name_only(reader, reorder):
    def make_csv(*suffixes):
        joined = make_pandas_join(*suffixes)(GAIA, OTHER_CATALOGUES["solution"])
        return joined[list(reorder(joined.columns))].to_csv(index=False)

    assert_columns_equal(reader(make_csv("_gaia", "")), GAIA)
    assert_columns_equal(reader(make_csv("_x", "_y"), pmra="pmra_x"), GAIA)
    with pytest.raises(InputError, match="does not show which is Gaia's"):
        reader(make_csv("_x", "_y"))


def test_columns_with_statistic_suffixes_are_not_mapped_to_gaia_columns(reader):
    result = reader(GAIA.assign(pmra_mean=1.0, pmdec_mean=2.0, parallax_corr=3.0, RV_1=4.0).to_csv(index=False))
    assert_columns_equal(result, GAIA)
    assert not result.file_table.warnings and "radial_velocity" not in result.table.column_names
