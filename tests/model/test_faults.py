"""Whatever goes wrong, the stored model is the old one or the new one, whole, and no output is half-written."""

import itertools
import json
import os
import shutil
import subprocess
import time

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import sabotage
import sqlenc
from interleaving import killed_at_renaming_a_file, meanwhile
from sabotage import Apart

SPEC = {
    "name": "m",
    "id": "id",
    "target": "y",
    "keep": "none",
    "training": {"fold_column": "f"},
    "encoders": [{"type": "target", "columns": ["c"], "smoothing": 2}],
}
OLD = pd.DataFrame({"id": [1, 2], "f": [0, 1], "c": ["a", "b"], "y": [2, 6]})
NEW = pd.DataFrame({"id": [3, 4], "f": [0, 1], "c": ["a", "b"], "y": [20, 60]})
PROBE = pd.DataFrame({"c": ["a", "unseen"]})
# (s + 2 * prior) / (n + 2) for a, and the prior: a model that mixed two fits would give neither pair.
SCORES = {"old": [10 / 3, 4], "fit": [100 / 3, 40], "update": [66 / 4, 22], "transform": [10 / 3, 4]}
OUTPUTS = {"fit": [60, 20], "transform": [10 / 3, 14 / 3]}

transactional = pytest.mark.parametrize("engine", ["duckdb", "postgresql"], indirect=True)


def scores(engine):
    return pytest.approx(list(sqlenc.load("m", engine.db).transform(PROBE)["c_target"]))


def assert_tidy(engine):
    """Nothing of sqlenc's is left but the tables and manifests of the model and the generation before it."""
    left, kept = (
        {name for name in engine.tables() if name.startswith("sqlenc")},
        sqlenc.load("m", engine.db).generations(),
    )
    assert len(left - {table for each in kept for table in each.tables().values()}) == len(kept) <= 2


@transactional
@pytest.mark.parametrize(
    ("operation", "to"), [("fit", "table"), ("update", None), ("transform", "table"), ("fit", "file")]
)
def test_killed_before_each_statement(engine, tmp_path, operation, to):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    source, out = engine.put(NEW), tmp_path / "out.csv"
    if to == "table":
        out = engine.put(pd.DataFrame({"id": [0], "c_target": [-1.0]}))

    def output():
        if to == "table":
            return list(engine.get(out).sort_values("id")["c_target"])
        return sorted(pd.read_csv(out)["c_target"], reverse=True) if out.exists() else [-1]

    for number in itertools.count(1):
        outcome = Apart(sabotage.killed_at, number, operation, SPEC, engine.db, source, out).outcome()
        if outcome != "killed":
            break
        if out == tmp_path / "out.csv" and out.exists():  # all was done, but for noting that it was
            assert (scores(engine), output()) == (SCORES["fit"], OUTPUTS["fit"])
        else:
            assert (scores(engine), output()) == (SCORES["old"], [-1])
    assert (outcome, number > 6) == (None, True)
    assert (scores(engine), output()) == (SCORES[operation], pytest.approx(OUTPUTS.get(operation, [-1])))
    assert_tidy(engine)
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".partial"} <= {"out.csv"}


@pytest.mark.parametrize("engine", ["mariadb"], indirect=True)
def test_without_transactions_a_killed_update_leaves_one_whole_model(engine):
    source, seen = engine.put(NEW), set()
    for number in itertools.count(18, 2):  # those before only read
        encoder = sqlenc.Encoder(SPEC, engine.db).fit(OLD, overwrite=True, keep=0)
        outcome = Apart(sabotage.killed_at, number, "update", SPEC, engine.db, source, None).outcome()
        state = "old" if sqlenc.load("m", engine.db).generation == encoder.generation else "update"
        assert scores(engine) == SCORES[state]
        if outcome != "killed":
            break
        seen.add(state)
    assert seen == {"old", "update"}


@pytest.mark.parametrize("engine", ["duckdb", "postgresql", "mariadb"], indirect=True)
def test_a_rollback_that_is_killed_leaves_the_latest_model_or_the_one_it_names(engine):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD, keep=2).update(NEW)
    sqlenc.Encoder(SPEC, engine.db).fit(NEW, overwrite=True)
    for number in itertools.count(6):  # those before only read
        if Apart(sabotage.killed_at, number, "rollback", SPEC, engine.db, 1, None).outcome() != "killed":
            break
        assert scores(engine) in (SCORES["fit"], SCORES["old"])
    assert (scores(engine), number > 8) == (SCORES["old"], True)
    sqlenc.load("m", engine.db).update(NEW)
    sqlenc.Encoder(SPEC, engine.db).fit(NEW, overwrite=True, keep=1)
    assert_tidy(engine)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgresql", "mariadb"], indirect=True)
def test_killed_between_the_model_and_its_training_file(engine, tmp_path, caplog):
    sqlenc.Encoder(SPEC, engine.db).fit_transform(OLD, out := tmp_path / "out.csv")
    assert Apart(killed_at_renaming_a_file, "fit", SPEC, engine.db, NEW, out).outcome() == "killed"
    assert (scores(engine), list(pd.read_csv(out)["c_target"])) == (SCORES["fit"], [6, 2])
    assert "may not match the model" in caplog.text
    sabotage.operate("fit", SPEC, engine.db, NEW, out)
    caplog.clear()
    assert (scores(engine), list(pd.read_csv(out)["c_target"]), caplog.text) == (SCORES["fit"], [60, 20], "")
    assert_tidy(engine)


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
@pytest.mark.parametrize("operation", ["update", "fit"])
def test_a_writer_waits_for_its_rival(engine, operation):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    source, rivals = engine.put(NEW), []

    def start_rival():
        rivals.append(Apart(sabotage.operate, operation, SPEC, engine.db, source, None))
        while engine.query("select 1 from pg_locks where not granted").empty:
            time.sleep(0.02)

    encoder = sqlenc.load("m", engine.db)
    with meanwhile("writing the manifest", start_rival):
        encoder.update(source)
    if operation == "update":
        assert "run it again" in str(rivals[0].outcome())
    else:
        assert rivals[0].outcome() is None
    assert scores(engine) == SCORES[operation]
    assert_tidy(engine)


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_the_connection_drops_before_each_statement(engine):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    source = engine.put(NEW)
    others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
    for number in itertools.count(1):
        with sabotage.before_statement(
            number, lambda: engine.query(f"select pg_terminate_backend(pid, 5000) {others}")
        ) as fired:
            try:
                sabotage.operate("fit", SPEC, engine.db, source, "features")
            except sqlenc.DatabaseError:
                assert fired
        if not fired:
            break
        assert (scores(engine), "features" in engine.tables()) == (SCORES["old"], False)
    assert (scores(engine), number > 6) == (SCORES["fit"], True)
    assert_tidy(engine)


def test_an_interrupt_before_each_statement_leaves_one_whole_model(engine):
    def interrupt():
        raise KeyboardInterrupt

    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    source = engine.put(NEW)
    for number in itertools.count(1, 2):
        with sabotage.before_statement(number, interrupt):
            try:
                sabotage.operate("fit", SPEC, engine.db, source, "features")
                break
            except KeyboardInterrupt:
                pass
        assert scores(engine) == SCORES["fit" if "features" in engine.tables() else "old"]
    assert number > 6
    assert_tidy(engine)


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "features"])
def test_a_full_disk(engine, tmp_path, out):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    ids, out = np.arange(400_000), tmp_path / out if "." in out else out
    many = pd.DataFrame({"id": ids, "f": ids % 2, "c": ids // 2, "y": np.sin(ids)})
    many.to_parquet(source := tmp_path / "many.parquet")
    error = Apart(
        sabotage.with_room_for, os.path.getsize(engine.db) + 4096, "fit", SPEC, engine.db, source, out
    ).outcome()
    assert "too large" in str(error)
    assert (scores(engine), os.listdir(tmp_path), "features" in engine.tables()) == (
        SCORES["old"],
        [source.name],
        False,
    )
    sabotage.operate("fit", SPEC, engine.db, source, out)
    assert sqlenc.load("m", engine.db).model.rows == len(many)


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_a_full_disk_on_the_server(engine):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    engine.query("create view many as select i id, i % 2 f, 'a' c, sin(i) y from generate_series(1, 400000) i")
    db = sa.create_engine(engine.db, poolclass=sa.StaticPool)
    with db.connect() as connection:
        backend = connection.exec_driver_sql("select pg_backend_pid()").scalar()
    room = 17 * 2**20  # a segment of the log still fits
    owner = os.stat(f"/proc/{backend}").st_uid  # the server's own user sets its limit
    subprocess.run(["prlimit", f"--pid={backend}", f"--fsize={room}"], check=True, user=owner)
    with pytest.raises(sqlenc.DatabaseError, match=r"could not (extend|write)"):
        sabotage.operate("fit", SPEC, db, "many", "features")
    db.dispose()
    assert (scores(engine), "features" in engine.tables()) == (SCORES["old"], False)
    sabotage.operate("fit", SPEC, engine.db, engine.put(NEW), "features")
    assert scores(engine) == SCORES["fit"]
    assert_tidy(engine)


@transactional
def test_rival_fits_and_scorers_never_mix_two_models(engine, tmp_path):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    PROBE.to_csv(probe := tmp_path / "probe.csv", index=False)
    fits = [Apart(sabotage.refit_often, 6, SPEC, engine.db, source) for source in (engine.put(OLD), engine.put(NEW))]
    scorers = [Apart(sabotage.score_often, 12, "m", engine.db, probe, tmp_path / f"{i}.csv") for i in range(2)]
    assert sum(fit.outcome() for fit in fits) >= 6
    outputs = [[float(value) for value in text.split()[1:]] for scorer in scorers for text in scorer.outcome()]
    assert outputs
    assert all(pytest.approx(output) in (SCORES["old"], SCORES["fit"]) for output in outputs)
    assert scores(engine) in (SCORES["old"], SCORES["fit"])
    assert_tidy(engine)


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_scoring_shares_a_file_with_another_reader(engine, tmp_path):
    sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    PROBE.to_csv(probe := tmp_path / "probe.csv", index=False)
    with duckdb.connect(engine.db, read_only=True):
        (text,) = Apart(sabotage.score_often, 1, "m", engine.db, probe, tmp_path / "out.csv").outcome()
    assert [float(value) for value in text.split()[1:]] == pytest.approx(SCORES["old"])


def test_an_encoder_whose_model_was_replaced_says_so(engine):
    stale = sqlenc.Encoder(SPEC, engine.db).fit(OLD)
    sqlenc.Encoder(SPEC, engine.db).fit(NEW, overwrite=True, keep=0)
    for use in (lambda: stale.transform(PROBE), lambda: stale.update(NEW)):
        with pytest.raises(sqlenc.ModelError, match="has been replaced"):
            use()
    with pytest.raises(sqlenc.ModelError, match="already has a model"):
        stale.fit(OLD)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgresql"], indirect=True)
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("drop table {stats}", "is damaged: its table .* is missing"),
        ("delete from {stats} where feature = '(all rows)'", "is damaged"),
        ("delete from {stats} where category = 'a'", "is damaged"),
        ("update sqlenc_m__v1 set content = substr(content, 1, 100)", "is damaged"),
        ("update sqlenc_m__v1 set content = replace(content, '2.0', '3.0')", "is damaged"),
        ("update sqlenc_m__v1 set content = replace(content, '\"format\":2', '\"format\":99')", "Upgrade sqlenc"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_and_can_be_replaced(engine, damage, message):
    engine.query(damage.format(**sqlenc.Encoder(SPEC, engine.db).fit(OLD).tables()))
    with pytest.raises(sqlenc.ModelError, match=message):
        sqlenc.load("m", engine.db)
    sqlenc.Encoder(SPEC, engine.db).fit(NEW, overwrite=True)
    assert scores(engine) == SCORES["fit"]
    assert_tidy(engine)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 15))


@pytest.mark.parametrize(
    ("encoder", "target", "message"),
    [
        (None, None, "aliases expanded"),
        ({"type": "one_hot", "columns": ["id"]}, None, "would make 1,000,000 columns.*Use target, count or hash"),
        ({"type": "polynomial", "columns": ["thousand"]}, None, "at most 64"),
        ({"type": "hash", "columns": ["id"], "layout": "wide", "buckets": 2**20}, None, "too many columns"),
        ({"type": "target", "columns": ["id"]}, "word", "over 500 classes"),
        ({"type": "bin_count", "columns": ["id"], "sketch": {"width": 2**40}}, "word", "less than or equal to"),
        ({"type": "joint", "columns": ["word"]}, "id", "at most 20"),
    ],
    ids=["alias bomb", "one-hot", "polynomial", "wide hash", "classes", "sketch", "folds"],
)
def test_past_a_limit_the_refusal_is_quick_and_small(tmp_path, encoder, target, message):
    db, spec = tmp_path / "m.duckdb", tmp_path / "m.yml"
    with duckdb.connect(db) as connection:
        connection.sql(
            "create view many as select range as id, range % 1000 as thousand, 'w' || range as word from range(1000000)"
        )
    spec.write_text(
        json.dumps(
            {
                "id": "word" if target == "id" else "id",
                "target": target,
                "training": {"folds": 1000},
                "encoders": [encoder],
            }
        )
        if encoder
        else BOMB
    )
    with pytest.raises(sqlenc.SqlencError, match=message):
        raise Apart(sabotage.under_caps, "fit", spec, db, "many", "features").outcome()
