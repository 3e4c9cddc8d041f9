"""One spec gives the same table on every engine, and rows and models travel between them unharmed."""

import datetime
import decimal
import math

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same
from reference_hashing import md5_60, mix
from sqlenc.engines import connect

MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}
SPEC = {"name": "m", "id": "id", "target": "y", "training": {"scheme": "in_sample"}, "encoders": [MEAN]}


def test_folds_hashes_and_noise_are_those_of_the_reference(engine):
    ids = [0, 1, -1, 2**63 - 1, -(2**63), *range(100, 115)]
    frame = pd.DataFrame({"id": ids, "c": "k", "word": ["é", "東京", "🙂", "a ", ""] * 4, "y": 2.0 ** np.arange(20)})
    noisy = MEAN | {"prefix": "noisy", "noise": {"gaussian": 1}}
    encoders = [MEAN, noisy, {"type": "hash", "columns": ["word"], "buckets": 1_000_003}]
    spec = SPEC | {"keep": "none", "training": {"folds": 3, "seed": 42}, "encoders": encoders}
    train, frame = Fitted(engine, spec, frame).train, frame.sort_values("id")
    folds = np.array([mix(row_id, 42) % 3 for row_id in frame["id"]])
    assert_close(train["c_target"], [frame["y"][folds != fold].mean() for fold in folds])
    assert list(train["word_hash"]) == [md5_60(f"word={word}") % 1_000_003 for word in frame["word"]]
    assert_same(train, reference.train(spec, frame))


def test_case_accents_and_trailing_spaces_keep_categories_apart(engine):
    long = "x" * 2000
    frame = pd.DataFrame({"c": ["a", "A", "á", "a ", long + "2", long + "1"], "y": [1, 2, 3, 4, 5, 9]})
    model = Fitted(engine, SPEC | {"encoders": [MEAN, {"type": "ordinal", "columns": ["c"]}]}, frame)
    assert_close(model.train[["c_target", "c_ordinal"]], [[1, 1], [2, 0], [3, 5], [4, 2], [5, 4], [9, 3]])
    assert_close(model.score(pd.DataFrame({"c": ["a", "Á", "a  ", " a"]}))["c_target"], [1, 4, 4, 4])


def test_a_hundred_target_encoded_columns(engine):
    rng, names = np.random.default_rng(0), [f"c{i}" for i in range(100)]
    frame = pd.DataFrame({name: rng.choice(list("abc"), 30) for name in names} | {"y": rng.normal(size=30)})
    spec = SPEC | {"keep": "none", "training": {"folds": 2}, "encoders": [MEAN | {"columns": names, "smoothing": 2}]}
    frame["id"] = range(30)
    model = Fitted(engine, spec, frame)
    assert_same(model.train, reference.train(spec, frame))
    assert_same(model.encoder.transform(model.source), reference.score(spec, frame, frame))


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "shuffle", "in_sample"])
@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_many_columns_are_encoded_in_parts(engine, tmp_path, caplog, scheme):
    rng, frame = np.random.default_rng(0), samples.sample()
    added = {f"c{i}": rng.choice(list("abcd"), len(frame)) for i in range(35)}
    frame = frame.assign(**added)
    spec = samples.spec(scheme, "binary", encoders=[{"type": "target", "columns": list(added)}]) | {"id": "uid"}
    expected, encoder = reference.train(spec, frame), sqlenc.Encoder(spec)
    with caplog.at_level("INFO", "sqlenc"):
        assert_same(Fitted(engine, spec, frame).train, expected, "uid")
        frame.to_parquet(path := tmp_path / "rows.parquet")  # too few rows for coded keys
        assert_same(encoder.fit_transform(path), expected, "uid")
        twice = pd.concat([frame, frame])  # new rows may repeat an id
        twice.to_parquet(path, index=False)
        assert_close(encoder.transform(path).iloc[:, 1:], reference.score(spec, frame, twice).iloc[:, 1:])
    assert caplog.messages.count("building part_2") == 3


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_formulas_beyond_the_limit_on_columns_are_worked_out_in_parts(engine, tmp_path, caplog):
    (dialect := tmp_path / "narrow.sql").write_text("{% set parent = 'sqlite' %}{% set max_columns = 30 %}")
    encoders = [{"type": "target", "columns": ["shop", "zip"], "min_count": 2}]
    spec, frame = samples.spec("leave_one_out", "multiclass", encoders=encoders), samples.sample()
    encoder = sqlenc.Encoder(spec, engine.db, dialect=str(dialect))
    with caplog.at_level("INFO", "sqlenc"):
        assert_same(encoder.fit_transform(engine.put(frame)), reference.train(spec, frame))
    assert "building part_2" in caplog.messages


def test_new_rows_are_scored_in_parts(engine, tmp_path):
    with connect(engine.db).session(write=False) as session:
        dialect = tmp_path / "narrow.sql"
        dialect.write_text(f"{{% set parent = '{session.dialect.name}' %}}{{% set max_joins = 2 %}}")
    frame = pd.DataFrame({"id": [1, 2, 3], "a": list("xxy"), "b": list("xyy"), "c": list("xyx"), "y": [1, 2, 6]})
    spec = SPEC | {"keep": "none", "encoders": [MEAN | {"columns": ["a", "b", "c"]}]}
    encoder = sqlenc.Encoder(spec, engine.db, dialect=str(dialect)).fit(engine.put(frame))
    scored = encoder.transform(engine.put(frame.assign(a=list("xzy")))).sort_values("id")
    assert_close(scored, [[1, 1.5, 1, 3.5], [2, 3, 4, 2], [3, 6, 4, 3.5]])


def test_a_model_goes_there_and_back(engine, tmp_path):
    encoders = [
        {"type": "target", "columns": ["shop", ["colour", "member"], "offset", "day"], "min_count": 2},
        {"type": "ordinal", "columns": ["size", "shop"]},
        {"type": "quantile", "columns": ["zip"]},
        {"type": "multi_hot", "columns": ["tags"], "min_count": 3},
    ]
    spec, new = samples.spec("kfold", "regression", "copies", encoders), samples.new_rows()
    expected = reference.score(spec, samples.sample(), new)
    there = sqlenc.Encoder(spec).fit(samples.sample()).save(engine.db)
    assert_same(there.transform(engine.put(new)), expected)
    assert_same(there.save(tmp_path / "back.duckdb").transform(new), expected)


def test_a_model_fitted_there_scores_and_grows_at_home(engine):
    frame = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "A", None], "y": [1, 1.5, 3.5]})
    spec = SPEC | {"encoders": [MEAN, {"type": "target", "columns": ["c"], "prefix": "auto"}]}
    home = sqlenc.Encoder(spec, engine.db).fit(engine.put(frame)).save(None)
    assert_close(home.transform(frame)[["c_target", "auto_target"]], [[1, 2], [1.5, 2], [3.5, 2]])
    home.update(pd.DataFrame({"id": [4], "c": ["a"], "y": [5]}))
    assert_close(home.transform(frame)["c_target"], [3, 1.5, 3.5])


MOMENT = datetime.datetime(2024, 3, 10, 2, 30, 0, 123456)  # clocks in New York skipped this hour
KEPT = {
    "flag": pa.array([True, False, None]),
    "big": pa.array([2**63 - 1, -(2**63), None]),
    "ratio": pa.array([0.1, 1e-300, None]),
    "money": pa.array([decimal.Decimal("1234567.89"), decimal.Decimal("-0.10"), None], pa.decimal128(12, 2)),
    "day": pa.array([datetime.date(1969, 12, 31), datetime.date(2024, 2, 29), None]),
    "moment": pa.array([MOMENT, datetime.datetime(1969, 12, 31, 23, 59, 59), None]),
    "note": pa.array(["", 'it\'s \\N "100%%" :x ? ${a}\n🙂', None]),
    "nothing": pa.array([None] * 3, pa.int64()),
}


def test_a_file_keeps_its_values_and_types_through_the_engine(engine, tmp_path):
    table = pa.table({"id": [3, 1, 2], "c": ["a", "a", None], "y": [1.0, 2.0, 6.0], **KEPT})
    pq.write_table(table, source := tmp_path / "in.parquet")
    out = tmp_path / "out.parquet"
    assert sqlenc.Encoder(SPEC, engine.db).fit_transform(source, out) == 3
    found = pq.read_table(out)
    assert found["c_target"].to_pylist() == [1.5, 1.5, 6]
    assert found.select(list(KEPT)).to_pylist() == table.select(list(KEPT)).to_pylist()
    assert [found[name].type for name in KEPT if name != "money"] == [a.type for n, a in KEPT.items() if n != "money"]
    assert not [name for name in engine.tables() if "tmp" in name]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "out.parquet"]


def test_a_table_keeps_its_values_on_the_way_to_a_file(engine, tmp_path):
    table = pa.table({"id": [1, 2, 3], "c": ["a", "a", None], "y": [1.0, 2.0, 6.0], **KEPT})
    source = engine.put(table.to_pandas(types_mapper=pd.ArrowDtype))
    sqlenc.Encoder(SPEC, engine.db).fit_transform(source, out := tmp_path / "out.parquet")
    assert pq.read_table(out).sort_by("id").select(list(KEPT)).to_pylist() == table.select(list(KEPT)).to_pylist()


def test_a_frame_with_awkward_names_zones_and_nan(engine):
    name = "Größe 100% :x" if engine.name != "zetasql" else "Size 100% :x"
    zoned = pd.to_datetime(["2024-01-01 05:30", "2024-01-01 05:30", "2024-01-02 05:30"]).tz_localize("Asia/Kolkata")
    frame = pd.DataFrame({name: pd.Categorical(["a", "b", "a"]), "select": zoned, "y": [1, 3, math.nan]}, list("zyx"))
    encoders = [MEAN | {"columns": [name], "prefix": "c"}, {"type": "hash", "columns": ["select"]}]
    encoded = sqlenc.Encoder({"target": "y", "training": SPEC["training"], "encoders": encoders}, engine.db)
    encoded = encoded.fit_transform(frame)
    assert list(encoded.index) == list("zyx")
    assert_close(encoded["c_target"], [1, 3, 1])
    assert list(encoded["select_hash"]) == [md5_60(f"select=2024-01-0{n} 00:00:00.000000") % 2**20 for n in (1, 1, 2)]


def test_rows_cross_in_several_batches(engine, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlenc.engines.transfer.BATCH_CELLS", 4400)
    n = np.arange(2500)
    frame = pd.DataFrame({"id": n[::-1], "c": n % 5, "y": n % 5 + 0.5})
    sqlenc.Encoder(SPEC, engine.db).fit_transform(frame, out := tmp_path / "out.csv")
    assert_close(pd.read_csv(out), frame[["id", "y", "y"]])


def test_no_rows_give_a_frame_and_a_file_with_every_column(engine, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "c": ["a", "b"], "y": [1.0, 2.0]})
    encoder, empty = sqlenc.Encoder(SPEC, engine.db).fit(frame), engine.put(frame.iloc[:0])
    assert dict(encoder.transform(empty).dtypes) == {"id": "int64", "y": "float64", "c_target": "float64"}
    out = tmp_path / "out.csv"
    assert encoder.transform(empty, out) == 0
    assert out.read_text() == "id,y,c_target\n"


@pytest.mark.parametrize("id_", [{"id": "id"}, {}], ids=["by_id", "by_position"])
def test_sparse_output_from_the_engine(engine, id_):
    frame = pd.DataFrame({"id": [7, 5], "c": ["a", "b"]})
    spec = id_ | {"encoders": [{"type": "hash", "columns": ["c"], "layout": "sparse"}]}
    encoder, buckets = sqlenc.Encoder(spec, engine.db), [md5_60(f"c={value}") % 2**20 for value in "ab"]
    expected = {**({"id": [7, 5]} if id_ else {"row": [0, 1]}), "bucket": buckets, "value": [1, 1]}
    assert encoder.transform(frame).to_dict("list") == expected
    assert list(encoder.transform(frame, sparse=True).indices) == buckets


def test_a_table_of_a_thousand_encoded_columns():
    db, names = duckdb.connect(), [f"c{i}" for i in range(1100)]
    columns = ", ".join(f"id % 2 as {name}" for name in names)
    db.sql(f"create table wide as select range as id, range as y, {columns} from range(4)")
    sqlenc.Encoder(SPEC | {"encoders": [MEAN | {"columns": names}]}, db).fit("wide")
    assert_close(sqlenc.load("m", db).transform(pd.DataFrame(1, [0], names)), [[2] * len(names)])
