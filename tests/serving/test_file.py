"""A saved scorer: it serves without sqlenc, starts without its heavy imports, and holds nothing of single rows."""

import json
import os
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

import samples
import sqlenc
from harness import assert_close
from serving import as_json, assert_scores
from sqlenc.cli import commands

FRAME, NEW = samples.sample(), samples.new_rows().assign(moment=samples.sample(5, 24)["moment"])
SPEC = {
    "name": "clicks",
    "id": "uid",
    "target": "clicked",
    "derive": {
        "store": {"from": "shop", "clean": ["trim", "lower"]},
        "hour": {"from": "moment", "part": "hour", "zone": "Europe/Oslo"},
        "band": {"from": "offset", "bins": 3},
    },
    "encoders": [
        {"type": "target", "columns": ["store", "hour", ["band", "member"]]},
        {"type": "woe", "columns": ["day", "size"]},
        {"type": "multi_hot", "columns": "tags", "min_count": 15},
    ],
}

WITHOUT_SQLENC = """
import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
statement, functions = db.execute("select statement, functions from scorer").fetchone()
assert functions == ""
names = [name for (name,) in db.execute("select name from parameters order by position")]
print(json.dumps([db.execute(statement, [row[name] for name in names]).fetchone() for row in json.load(sys.stdin)]))
"""


@pytest.fixture(scope="module")
def encoder():
    return sqlenc.Encoder(SPEC).fit(FRAME)


@pytest.fixture
def saved(encoder, tmp_path):
    encoder.scorer().save(path := tmp_path / "clicks #1?.sqlite")
    return path


def test_the_statement_runs_with_nothing_but_sqlite3(encoder, saved):
    command = [sys.executable, "-I", "-S", "-c", WITHOUT_SQLENC, saved]
    printed = subprocess.check_output(command, input=json.dumps(as_json(NEW)), text=True)
    assert_close(json.loads(printed), encoder.transform(NEW)[encoder.columns])


def test_the_statement_itself_refuses_and_the_file_names_its_functions(tmp_path):
    encoders = [{"type": "count", "columns": "colour", "unseen": "error"}, {"type": "hash", "columns": "shop"}]
    sqlenc.Encoder({"encoders": encoders}).fit(FRAME).scorer().save(tmp_path / "a.sqlite")
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as db:
        statement, functions = db.execute("select statement, functions from scorer").fetchone()
        db.create_function(functions, 1, len)
        assert functions == "md5_60"
        assert db.execute(statement, ["red", "a"]).fetchall() == [((FRAME["colour"] == "red").sum(), len("shop=a"))]
        with pytest.raises(sqlite3.OperationalError, match="sqlenc refusal 1: Training did not have this colour"):
            db.execute(statement, ["violet", "a"])


def test_loading_imports_only_the_standard_library(saved):
    code = (
        "import json, sys; before = set(sys.modules); import sqlenc;"
        "sqlenc.load_scorer(sys.argv[1])(json.load(sys.stdin));"
        "print(*{name.partition('.')[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, saved], input=json.dumps(as_json(NEW)[0]), text=True)
    assert printed.split() == ["sqlenc"]


def test_a_loaded_scorer_needs_its_file_no_more_and_can_be_pickled(encoder, saved):
    score = sqlenc.load_scorer(saved)
    saved.write_bytes(b"")
    assert_scores(pickle.loads(pickle.dumps(score)), NEW, encoder.transform(NEW))
    score.save(saved, overwrite=True)
    assert_scores(sqlenc.load_scorer(saved), NEW, encoder.transform(NEW))


def test_the_file_holds_no_id(saved):
    data = saved.read_bytes()
    assert b"news,sport" not in data
    assert "東京".encode() in data
    assert [uid for uid in FRAME["uid"] if uid.encode() in data] == []


def test_saving_replaces_a_file_only_when_told_and_only_whole(encoder, saved, monkeypatch):
    score = encoder.scorer()
    saved.write_text("mine")
    with pytest.raises(sqlenc.DataError, match="already exists"):
        score.save(saved)
    with pytest.raises(sqlenc.DataError, match="a folder that exists"):
        score.save(saved.parent / "none" / "a.sqlite")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(sqlenc.DataError, match="No space left"):
        score.save(saved, overwrite=True)
    assert {path: path.read_text() for path in saved.parent.iterdir()} == {saved: "mine"}


def test_another_file_is_refused(saved):
    whole = saved.read_bytes()
    later = whole[:60] + (99).to_bytes(4) + whole[64:]
    for data, message in [
        (b"", "not a scorer"),
        (b"a,b\n" * 99, "not a scorer"),
        (whole[:9000], "damaged"),
        (later, "Upgrade"),
    ]:
        saved.write_bytes(data)
        with pytest.raises(sqlenc.ModelError, match=message):
            sqlenc.load_scorer(saved)
    with pytest.raises(sqlenc.ModelError, match="There is no file"):
        sqlenc.load_scorer(saved.with_name("none"))


def test_export_writes_the_file_but_never_over_the_database(encoder, tmp_path):
    encoder.save(db := str(tmp_path / "models.duckdb"))

    def export(out, *more):
        return CliRunner().invoke(commands, ["export", "clicks", "--db", db, "--out", str(out), *more])

    out = tmp_path / "clicks.sqlite"
    assert "moment (timestamp)" in export(out).stderr
    assert_scores(sqlenc.load_scorer(out), NEW, encoder.transform(NEW))
    assert "--overwrite" in export(out).stderr
    assert export(out, "--overwrite").exit_code == 0
    assert "is part of the database" in export(db, "--overwrite").stderr
