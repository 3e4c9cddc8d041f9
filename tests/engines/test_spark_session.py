"""A SparkSession as `db`. It runs when SQLENC_TEST_ENGINES names spark."""

import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import CHOSEN

import reference
import samples
import sqlenc
from engines import ENGINES
from harness import assert_same

pytestmark = pytest.mark.skipif("spark" not in CHOSEN, reason="spark is not in SQLENC_TEST_ENGINES")
ENCODERS = [{"type": "target", "columns": ["shop"]}, {"type": "hash", "columns": ["moment", "day"]}]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = ENGINES["spark"].settings(tmp_path_factory.mktemp("spark"))
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def test_a_temporary_view_to_a_table_and_a_frame_to_a_frame(spark):
    spec, frame = samples.spec("kfold", "binary", encoders=ENCODERS[:1]), samples.sample()
    spark.createDataFrame(pa.table(frame[["id", "shop", "clicked"]])).createOrReplaceTempView("clicks")
    before = spark.conf.getAll
    sqlenc.Encoder(spec, spark).fit_transform("clicks", "features")
    train = pd.DataFrame([row.asDict() for row in spark.table("features").collect()])
    assert_same(train, reference.train(spec, frame))
    new = samples.new_rows()
    assert_same(sqlenc.load("model", spark).transform(new), reference.score(spec, frame, new))
    assert spark.conf.getAll == before


def test_times_come_back_as_they_went(spark, tmp_path):
    skipped = datetime.datetime(2024, 3, 10, 2, 30)  # by the clocks of the session's zone
    table = pa.table({"moment": [skipped], "day": [skipped.date()], "zoned": [skipped.replace(tzinfo=datetime.UTC)]})
    pq.write_table(table, source := tmp_path / "in.parquet")
    spec = {"keep": "all", "encoders": ENCODERS[1:]}
    sqlenc.Encoder(spec, spark).transform(source, out := tmp_path / "out.parquet")
    sqlenc.Encoder(spec).transform(source, expected := tmp_path / "expected.parquet")
    assert pq.read_table(out).to_pylist() == pq.read_table(expected).to_pylist()


def test_a_failure_names_its_step_without_a_java_trace(spark):
    with pytest.raises(sqlenc.DatabaseError, match=r"spark failed while .*SCHEMA_NOT_FOUND") as raised:
        sqlenc.Encoder({"encoders": ENCODERS[1:]}, spark, schema="nowhere").fit(samples.sample())
    assert "org.apache" not in str(raised.value)
