"""Writing simulated surveys to files."""

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from starhouse.simulation import Cone, Survey
from starhouse.simulation.files import write_survey
from starhouse.simulation.survey import CHUNK_STARS
from starhouse_udfs.errors import ConfigurationError, NameCollisionError

SMALL_SURVEY = Survey(600, 1, Cone(10, 10, 1))


def test_rows_are_independent_of_core_count_and_output_layout(tmp_path):
    survey = Survey(CHUNK_STARS + 1, 7, Cone(100, 0, 5))
    write_survey(survey, tmp_path / "one.parquet", cores=1, truth=tmp_path / "truth.csv")
    write_survey(survey, tmp_path / "parts", cores=2)
    stars = pd.read_parquet(tmp_path / "one.parquet")
    assert len(list((tmp_path / "parts").iterdir())) == 2
    pd.testing.assert_frame_equal(stars, pd.read_parquet(tmp_path / "parts"))
    assert stars.source_id.nunique() == survey.n_stars
    truth = pd.read_csv(tmp_path / "truth.csv", index_col="true_cluster")
    assert stars.true_cluster.value_counts().to_dict() == truth.n_members.to_dict()


def test_multi_chunk_csv_has_one_header_and_exact_values(tmp_path, monkeypatch):
    monkeypatch.setattr("starhouse.simulation.survey.CHUNK_STARS", 250)
    write_survey(SMALL_SURVEY, tmp_path / "stars.csv", cores=1)
    expected = pa.concat_tables(SMALL_SURVEY.chunk(index) for index in range(3))
    options = pyarrow.csv.ConvertOptions(column_types=expected.schema)
    assert pyarrow.csv.read_csv(tmp_path / "stars.csv", convert_options=options).equals(expected)


def test_existing_file_is_replaced_only_with_overwrite(tmp_path):
    path = tmp_path / "existing.parquet"
    path.write_text("existing")
    with pytest.raises(NameCollisionError, match="--overwrite"):
        write_survey(SMALL_SURVEY, path)
    with pytest.raises(NameCollisionError, match="--overwrite"):
        write_survey(SMALL_SURVEY, tmp_path / "new.csv", truth=path)
    assert path.read_text() == "existing"
    write_survey(SMALL_SURVEY, path, overwrite=True)
    assert pq.read_metadata(path).num_rows == SMALL_SURVEY.n_stars
    assert list(tmp_path.iterdir()) == [path]


def test_existing_directory_is_rejected_even_with_overwrite(tmp_path):
    with pytest.raises(NameCollisionError, match="exists"):
        write_survey(SMALL_SURVEY, tmp_path, overwrite=True)


def test_unsupported_release_is_rejected():
    with pytest.raises(ConfigurationError, match="release 'dr2' cannot be simulated"):
        Survey(600, release="dr2")
