"""The script that `sqlenc sql` prints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

import samples
import sqlenc
from engines import PostgreSQL
from harness import Fitted, assert_same
from sqlenc.cli import commands

FLIGHTS = Path(__file__).parents[1] / "examples" / "flights"
TYPED = {
    "id": "id",
    "target": {"column": "y", "classes": ["x", "y", "z"]},
    "types": {"id": "integer", "c": "text", "y": "text"},
    "encoders": [{"type": "target", "columns": ["c"]}, {"type": "one_hot", "columns": ["c"], "categories": ["a"]}],
}


def run_script(engine, script):
    if engine.name == "duckdb":
        with duckdb.connect(engine.db) as db:
            db.execute(script)
    elif engine.name != "postgresql":
        engine.run_script(script)
    else:
        psql = [PostgreSQL.binaries() / "psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", engine.db.replace("+psycopg", "")]
        subprocess.run(psql, input=script.encode(), check=True, env=os.environ | {"PGCLIENTENCODING": "UTF8"})


def failure(engine, script):
    """The engine's message, without the SQL that its driver adds."""
    with pytest.raises(Exception) as caught:
        engine.run_script(script)
    return re.split(r"\[SQL:|while executing|: In scope", str(caught.value))[0]


@pytest.mark.parametrize("scheme", ["kfold", "window"])
def test_the_script_gives_the_same_tables(engine, scheme):
    frame, new = samples.sample(), samples.new_rows()
    spec = samples.spec(scheme, "binary") | {"name": "by_hand"}
    spec["encoders"] += samples.code_encoders()
    if engine.name == "sqlite":  # which has an MD5 only while sqlenc runs it
        spec["encoders"] = [each for each in spec["encoders"] if each["type"] != "hash" and "sketch" not in each]
    model = Fitted(engine, spec | {"name": "direct"}, frame)
    tables = {"table": model.source, "score": engine.put(new)}
    script = sqlenc.script(spec, frame, dialect=engine.dialect, **tables, score_sample=new)
    run_script(engine, script)
    run_script(engine, script)  # it replaces what it made
    assert_same(engine.get("by_hand_train"), model.train)
    assert_same(engine.get("by_hand_scored"), model.score(new))
    assert not [name for name in engine.tables() if name.startswith(("by_hand__cells", "by_hand__visible"))]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"], indirect=True)
def test_a_spec_that_gives_its_types_needs_no_source(engine):
    frame = pd.DataFrame({"id": range(30), "c": list("aab") * 10, "y": list("xxyzy") * 6})
    model = Fitted(engine, TYPED, frame)
    run_script(engine, sqlenc.script(TYPED | {"name": "m"}, dialect=engine.name, table=model.source))
    assert_same(engine.get("m_train").drop(columns="y"), model.train.drop(columns="y"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"types": {"id": "integer"}}, "The type of 'c', 'y' is unknown"),
        ({"target": "y"}, "without its `classes`"),
        ({"encoders": [{"type": "one_hot", "columns": ["c"]}]}, "List `categories`, or give a SOURCE"),
        ({"id": None}, "Name one with `id`"),
        ({"derive": {"y": {"from": "c", "clean": "lower"}}}, "'c' would hand over the label"),
    ],
)
def test_without_a_source_the_spec_must_say_enough(change, message):
    with pytest.raises(sqlenc.SqlencError, match=message):
        sqlenc.script(TYPED | change)


@pytest.mark.parametrize(("ids", "message"), [([1, 2, 2], "id has duplicates"), ([1, 2, None], "id is NULL")])
def test_a_script_stops_at_bad_ids(engine, ids, message):
    source = engine.put(pd.DataFrame({"id": pd.array(ids, "Int64"), "c": list("aab"), "y": list("xyz")}))
    script = sqlenc.script(TYPED | {"name": "m"}, dialect=engine.dialect, table=source)
    assert re.search(message, failure(engine, script))
    assert engine.tables() == [source]


@pytest.mark.parametrize(
    ("folds", "new", "message"),
    [([], "a", "no rows"), ([1, 1], "a", "Every labelled row"), ([1, 2], "z", "column .+c.+ has")],
)
def test_a_script_stops_at_what_a_fit_or_scoring_refuses(engine, folds, new, message):
    spec = {
        "name": "m",
        "target": {"column": "y", "task": "regression"},
        "types": {"f": "integer", "c": "text", "y": "integer"},
        "training": {"fold_column": "f"},
        "encoders": [{"type": "target", "columns": "c", "unseen": "error"}],
    }
    rows = pd.DataFrame({"f": [0, *folds], "c": "a", "y": 1})[1:].astype({"c": "string"})
    tables = {"table": engine.put(rows), "score": engine.put(pd.DataFrame({"c": [new]}))}
    assert re.search(message, failure(engine, sqlenc.script(spec, dialect=engine.dialect, **tables)))
    assert "m_scored" not in engine.tables()


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"], indirect=True)
def test_a_script_stops_at_a_new_row_whose_time_is_no_time(engine):
    spec = {"training": {"scheme": "expanding", "time": "t"}, "encoders": [{"type": "count", "columns": "c"}]}
    rows, new = pd.DataFrame({"c": "a", "t": [1.5, 2.5]}), pd.DataFrame({"c": "a", "t": [2, float("inf")]})
    script = sqlenc.script(spec, rows, dialect=engine.dialect, table=engine.put(rows), score=engine.put(new))
    assert re.search("t .*infinite", failure(engine, script))


@pytest.mark.parametrize(
    "reads", [{"table": "titanic_train"}, {"table": "raw.TITANIC_TRAIN"}, {"score": "titanic_scored"}]
)
def test_a_script_never_makes_a_table_that_it_reads(reads):
    with pytest.raises(sqlenc.SpecError, match=r"would make titanic_\w+, which it also reads"):
        sqlenc.script(TYPED | {"name": "titanic"}, **reads)


def test_scripts_are_short():
    one = {"id": "id", "target": "y", "encoders": [{"type": "target", "columns": "c", "smoothing": 10}]}
    rows = pd.DataFrame({"id": [1, 2], "c": ["a", "b"], "y": [0, 1]})
    assert len(sqlenc.script(one, rows, dialect="postgresql").splitlines()) <= 100
    flights = sqlenc.script(FLIGHTS / "flights.yml", FLIGHTS / "flights.csv", dialect="postgresql")
    assert len(flights.splitlines()) <= 350
    assert len(re.findall("^create ", flights, re.MULTILINE)) <= 10


def test_a_derived_column_that_nothing_uses_may_have_a_type():
    unused = {"derive": {"z": {"sql": "1"}}, "types": TYPED["types"] | {"z": "integer"}}
    assert sqlenc.script(TYPED | unused) == sqlenc.script(TYPED)


def test_a_script_does_not_call_in_sample_rows_safe():
    assert "without leaking" in sqlenc.script(TYPED)
    assert "with the help of its own label" in sqlenc.script(TYPED | {"training": {"scheme": "in_sample"}})


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_the_saved_example_is_what_the_command_prints(hash_seed):
    """`make examples` saves it again, so that a change to the SQL shows in review."""
    command = [sys.executable, "-m", "sqlenc", "sql", "flights.yml", "flights.csv", "--score", "new_flights"]
    printed = subprocess.run(command, cwd=FLIGHTS, capture_output=True, env=os.environ | {"PYTHONHASHSEED": hash_seed})
    assert printed.stdout == (FLIGHTS / "flights.sql").read_bytes()


@pytest.mark.parametrize(
    ("db", "dialect"),
    [("postgres://me@127.0.0.1:1/shop", "postgresql"), ("hive://127.0.0.1:1", "spark"), ("models.duckdb", "duckdb")],
)
def test_the_dialect_is_by_default_that_of_the_database(db, dialect):
    arguments = ["sql", str(FLIGHTS / "flights.yml"), str(FLIGHTS / "flights.csv")]
    printed = CliRunner().invoke(commands, arguments, env={"SQLENC_DB": db}).stdout
    assert printed == sqlenc.script(*arguments[1:], dialect=dialect)
    with pytest.raises(sqlenc.SpecError, match="no dialect for oracle"):
        sqlenc.script(TYPED, db="oracle://127.0.0.1:1")


@pytest.mark.many_fits
def test_a_script_derives_columns_and_scores_rows_as_of_their_time(engine):
    frame, new = samples.sample(), samples.sample(5, 20).drop(columns="clicked")
    derive = {"town": {"from": "shop", "clean": ["trim", "lower"]}, "band": {"from": "twice", "bins": 3}}
    encoders = [
        {"type": "target", "columns": ["town", "band"], "windows": ["3d", "all"], "half_life": "2d"},
        {"type": "aggregate", "columns": "town", "of": ["twice"], "stats": ["std", "distinct"], "delay": 0},
        {"type": "recency", "columns": "band"},
    ]
    spec = samples.spec("window", "binary", encoders=encoders) | {"name": "by_hand", "id": ["uid", "id"]}
    spec |= {"derive": {"twice": {"sql": "2 * tick"}, **derive}, "where": "tick <> 3"}
    model = Fitted(engine, spec | {"name": "direct"}, frame)
    run_script(engine, sqlenc.script(spec, frame, dialect=engine.dialect, table=model.source, score=engine.put(new)))
    for table, expected in {"by_hand_train": model.train, "by_hand_scored": model.score(new)}.items():
        assert_same(engine.get(table).drop(columns="uid"), expected.drop(columns="uid"))
