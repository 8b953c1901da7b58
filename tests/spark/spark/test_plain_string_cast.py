"""The cast of string columns that precedes a write through Spark Connect."""

from pyspark.ml.functions import array_to_vector

from starhouse.spark.backends.string_types import cast_to_plain_strings


def test_cast_to_plain_strings_keeps_explicit_collations_other_types_and_values(spark):
    rows = spark.sql("select 'a' as `a b`, 'a' collate utf8_lcase as collated, map(1, array('a')) as m, array(1d) as v")
    rows = rows.withColumn("v", array_to_vector("v"))
    cast_rows = cast_to_plain_strings(rows)
    assert (cast_rows.dtypes, cast_rows.collect()) == (rows.dtypes, rows.collect())


def test_cast_to_plain_strings_keeps_the_default_collations_name_out_of_the_delta_log(spark, tmp_path):
    def write_and_read_log(rows, name):
        rows.write.save(str(tmp_path / name), format="delta")
        return next((tmp_path / name).glob("_delta_log/*.json")).read_text()

    # A Spark Connect server gives this type to every string that Python sends it.
    rows = spark.sql("select s, array(s) as a, map(s, s) as m, struct(s) as t from (select 'a' collate utf8_binary s)")
    assert "UTF8_BINARY" in write_and_read_log(rows, "uncast")
    assert "UTF8_BINARY" not in write_and_read_log(cast_to_plain_strings(rows), "cast")
