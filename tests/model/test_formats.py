"""A model that an earlier release stored or pickled opens whole, scores as it did, and can be updated.

formats/dump.py made each format's files while that format was current. Those of a released format never change.
"""

import json
import pickle
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import assert_close, assert_same
from sqlenc.encoders import TYPES

FORMATS = Path(__file__).with_name("formats")
NUMBERS = sorted(path.stem for path in FORMATS.glob("*.sql"))
FRAME, NEW, MORE = samples.sample(), samples.new_rows(), samples.sample(1).query("0 < id < 1e6")

each_format = pytest.mark.parametrize("number", NUMBERS)


def specs(number):
    return {spec["name"]: spec for spec in json.loads((FORMATS / f"{number}.json").read_text(encoding="utf-8"))}


def unpickled(number):
    return pickle.loads((FORMATS / f"{number}.pickle").read_bytes())


@pytest.fixture
def stored(number, tmp_path):
    with duckdb.connect(path := tmp_path / "models.duckdb") as db:
        db.execute((FORMATS / f"{number}.sql").read_text(encoding="utf-8"))
    return path


def test_the_latest_models_hold_every_encoder():
    encoders = [each for each in unpickled(NUMBERS[-1]).values() if isinstance(each, sqlenc.Encoder)]
    assert {encoding.type for encoder in encoders for encoding in encoder.spec.encoders} == set(TYPES)


@pytest.mark.parametrize("number", NUMBERS[1:])
def test_models_with_a_history_score_as_they_did_and_know_their_rows(number, stored):
    pickled = unpickled(number)
    for name, scored in pickled["scored"].items():
        for encoder in (pickled[name], sqlenc.load(name, stored)):
            assert_same(encoder.transform(samples.sample(2, 20)), pd.DataFrame(scored))
            assert encoder.update(FRAME[40:]) is False
            assert encoder.update(FRAME[35:45].assign(clicked=1), relabel=True) is True


@each_format
def test_a_stored_model_is_read_without_the_right_to_write(number, stored):
    with duckdb.connect(stored, read_only=True) as db:
        for name, spec in specs(number).items():
            encoder = sqlenc.load(name, db)
            assert_same(encoder.transform(NEW), reference.score(spec, FRAME, NEW))
            assert encoder.mapping("shop")["row_count"].max() > 0
            assert "shop" in encoder.report(NEW).html


@each_format
def test_an_update_stores_the_model_in_the_current_format(number, stored):
    spec, encoder = specs(number)["window"], sqlenc.load("window", stored)
    assert encoder.update(FRAME) is False
    assert encoder.update(MORE, keep=0) is True
    assert_same(sqlenc.load("window", stored).transform(NEW), reference.score(spec, pd.concat([FRAME, MORE]), NEW))
    with duckdb.connect(stored) as db:
        left = db.sql("select table_name from duckdb_tables() where table_name like 'sqlenc_window%'").fetchall()
    assert "stats" in encoder.tables()
    assert len(left) == len(encoder.tables()) + 1


@each_format
def test_an_update_keeps_the_codes(number, stored):
    encoder = sqlenc.load("codes", stored)
    before = encoder.transform(FRAME)
    encoder.update(NEW.assign(id=range(10**7, 10**7 + len(NEW))))
    assert_same(encoder.transform(FRAME), before)
    assert encoder.transform(NEW)["shop_ordinal"].min() == 0


@each_format
@pytest.mark.parametrize("name", ["kfold", "window", "codes"])
def test_a_pickled_model_scores_and_grows_on_every_engine(engine, number, name):
    """A copy keeps the layout of its tables, so the engine holds what the old release would have put there."""
    spec, new = specs(number)[name], engine.put(NEW)
    unpickled(number)[name].save(engine.db)
    encoder = sqlenc.load(name, engine.db)
    assert ("stats" in encoder.tables()) == (number != "1")
    assert_same(encoder.transform(new), reference.score(spec, FRAME, NEW))
    if name == "window":
        encoder.update(engine.put(MORE))
        assert_same(encoder.transform(new), reference.score(spec, pd.concat([FRAME, MORE]), NEW))


@each_format
def test_a_pickled_transformer_scores_as_it_did(number):
    pickled = unpickled(number)
    assert_close(pickled["transformer"].transform(NEW[["shop", "colour"]]), pickled["transformed"])


@each_format
def test_narrow_floats_are_still_known(number, tmp_path):
    samples.narrow_floats().to_parquet(path := tmp_path / "rows.parquet")
    for source in (samples.narrow_floats(), path):
        assert_close(unpickled(number)["narrow"].transform(source), [[0, 0], [1, 1], [2, 2]])


@each_format
def test_a_regression_grows_on_every_engine(engine, number):
    encoder, rows = unpickled(number)["narrow"].save(engine.db), samples.narrow_floats()
    encoder.update(rows.assign(y=10))
    assert_close(encoder.transform(rows), [[5, 5], [5.5, 5.5], [6, 6]])


def test_a_pickled_model_keeps_the_meaning_of_its_weights():
    assert unpickled("1")["kfold"].spec.roles.counts
