"""The JSON documents of models and preprocessing, and the migration of pickles to them, without Spark."""

import dataclasses
import json
import pickle
import re
import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from starhouse.config.project import get_project_directory
from starhouse_udfs.errors import StorageError
from starhouse_udfs.fitting.centres import Centres
from starhouse_udfs.preprocessing.encoding import Feature
from starhouse_udfs.serialization import deserialize, serialize
from starhouse_udfs.serialization.arrays import MAX_DECIMAL_ELEMENTS
from starhouse_udfs.serialization.schema import RECORD_TYPES
from tests.support.format_2 import extract_archive

FORMAT_DOCS = get_project_directory() / "docs/formats.md"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return extract_archive(tmp_path_factory.mktemp("format_2"))


@pytest.fixture(scope="module")
def pickles(archive):
    return {case["name"]: case for case in pq.read_table(archive / "pickles.parquet").to_pylist()}


def migrate_cases(pickles, prefix):
    """Return the cases whose names start with `prefix`, each with its record after a round trip through JSON."""
    cases = [case for name, case in pickles.items() if name.startswith(prefix)]
    assert cases
    return [(case, deserialize(serialize(deserialize(case["pickle"])))) for case in cases]


def assert_memberships_equal(actual, case):
    assert actual[0].tolist() == case["labels"], case["name"]
    # The kernels' float32 rounding depends on the processor's instruction set.
    np.testing.assert_allclose(actual[1], case["probabilities"], rtol=1e-5, err_msg=case["name"])


def test_pickled_fits_give_the_archived_memberships(pickles):
    for case, fit in migrate_cases(pickles, "fit/"):
        assert_memberships_equal(fit.memberships(np.array(case["features"])), case)


def test_pickled_external_labels_give_the_archived_labels(pickles):
    [(case, model)] = migrate_cases(pickles, "external_labels")
    assert model.predict_labels(pa.chunked_array([["é", "NaN", "b", "a"]])).tolist() == case["labels"]


def test_pickled_preprocessing_gives_the_archived_features(pickles, archive):
    columns = [column for _, column in pd.read_csv(archive / "new_rows.csv").items()]
    for case, preprocessing in migrate_cases(pickles, "preprocessing/"):
        expected = [case["features"], case["jittered_features"]]
        np.testing.assert_allclose(preprocessing.transform(columns, np.arange(60) / 60), expected, rtol=0, atol=1e-12)


def test_pickled_pipelines_give_the_archived_memberships(pickles, archive):
    new_rows = pd.read_csv(archive / "new_rows.csv")
    for case, pipeline in migrate_cases(pickles, "pipeline/"):
        assert_memberships_equal(pipeline.assign_clusters(dict(new_rows), len(new_rows)), case)


def test_the_fits_of_format_1_match_the_other_columns_of_their_rows(tmp_path):
    shutil.unpack_archive(get_project_directory() / "tests/support/format_1.tar.gz", tmp_path, filter="data")
    rows = DeltaTable(tmp_path / "points.db/int_partition__models").to_pandas()
    fits = [deserialize(value) for value in rows.model]
    expected = rows[["algorithm", "k", "objective"]].to_numpy().tolist()
    assert fits and [[fit.algorithm, fit.k, fit.objective] for fit in fits] == expected


def test_the_migration_imports_no_module_that_a_pickle_names(archive):
    script = """
import sys
import pyarrow.parquet as pq
from starhouse_udfs.migrations.pickles import convert_pickle
assert [convert_pickle(data) for data in pq.read_table(sys.argv[1])["pickle"].to_pylist()]
print(*sorted({name.split(".")[1] for name in sys.modules if name.startswith("starhouse_udfs.")}))
"""
    assert subprocess.check_output([sys.executable, "-c", script, archive / "pickles.parquet"]) == b"migrations\n"


def test_stored_type_and_field_names_are_those_in_the_docs():
    rows = re.findall(r"^\| `(\w+)` \| (`.*?) \|", FORMAT_DOCS.read_text().partition("## Types")[2], re.MULTILINE)
    documented = {type_name: re.findall(r"`(\w+)`", fields) for type_name, fields in rows}
    assert {record_type.name: list(record_type.attributes) for record_type in RECORD_TYPES} == documented


@pytest.mark.parametrize("record_type", RECORD_TYPES, ids=lambda record_type: record_type.name)
def test_every_dataclass_field_is_stored(record_type):
    fields = dataclasses.fields(record_type.python_class)
    assert sorted(record_type.attributes.values()) == sorted(field.name for field in fields)


def test_the_documented_example_deserializes_and_assigns_rows():
    [document] = re.findall(r"```json\n(.*?)```", FORMAT_DOCS.read_text(), re.DOTALL)
    fit = deserialize(document)
    # The centres are 10 + 4 * (-0.5, 0.75) = (8, 13), so the boundary is at 10.5.
    assert fit.memberships(np.array([[10.4], [10.6]]))[0].tolist() == [0, 1]
    assert json.loads(serialize(fit)) == json.loads(document)


@settings(derandomize=True, deadline=None, database=None)
@given(
    numpy_strategies.arrays(
        st.sampled_from(["bool", "int16", "int32", "int64", "float32", "float64"]),
        numpy_strategies.array_shapes(min_side=0, max_side=4),
    ),
    st.sampled_from([1, MAX_DECIMAL_ELEMENTS + 1]),
)
def test_an_array_round_trips_bit_for_bit_in_either_encoding(array, repeat_count):
    if array.dtype.kind == "f":
        array[np.isnan(array)] = np.nan  # the decimal encoding has a single NaN
    array = array.repeat(repeat_count, axis=0)
    document = serialize(Centres(array))
    actual = deserialize(document).centres
    assert (actual.dtype, actual.shape, actual.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert actual.flags.writeable and actual.flags.c_contiguous
    assert ("base64" in document) == (array.size > MAX_DECIMAL_ELEMENTS)
    assert serialize(Centres(np.asfortranarray(array))) == document


@settings(derandomize=True, deadline=None, database=None)
@given(st.text() | st.sampled_from(["NaN", "Infinity"]), st.floats())
def test_strings_and_floats_keep_their_types_and_values(name, number):
    feature = Feature(0, name, "category", level=name, offset=number, centre=number)
    document = serialize(feature)
    assert repr(deserialize(document)) == repr(feature)
    assert serialize(dataclasses.replace(feature, column_index=np.int64(0), centre=np.float64(number))) == document
    json.loads(document, parse_constant=pytest.fail)  # NaN and Infinity are not JSON literals


def test_duckdb_reads_the_exact_values_of_a_document(pickles):
    preprocessing = deserialize(pickles["preprocessing/default"]["pickle"])
    query = "select (?::json -> '$.imputation_donors.values')::double[][]"
    (donors,) = duckdb.execute(query, [serialize(preprocessing)]).fetchone()
    assert np.isnan(donors).any()
    np.testing.assert_array_equal(donors, preprocessing.donors)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ('{"version": 3, "type": "fit"}', "has version 3.*upgrade starhouse"),
        ('{"version": 1, "type": "forest"}', "unknown type 'forest'"),
        ('{"version": 1, "type": "intervals"}', "corrupt.*thresholds"),
        ('{"version": 1, "type"', "corrupt"),
        ("[]", "corrupt"),
        (b"", "corrupt"),
        (pickle.dumps([1]), "corrupt"),
        (pickle.dumps(print), "builtins.print is not a class that starhouse stored"),
        (pickle.dumps(np.array([None]), protocol=4), "corrupt"),
    ],
)
def test_an_unreadable_value_raises_storage_error(stored, message):
    with pytest.raises(StorageError, match=message):
        deserialize(stored)


def test_serializing_an_unregistered_class_raises_type_error():
    with pytest.raises(TypeError, match="builtins:set: it has no entry in RECORD_TYPES"):
        serialize(set())
