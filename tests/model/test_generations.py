"""Earlier generations: which are kept, who may still score with them, and going back to one."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest

import sqlenc
from interleaving import meanwhile
from sqlenc.model.manifest import Model

SPEC = {"name": "m", "id": "id", "keep": "none", "encoders": [{"type": "count", "columns": ["c"]}]}
PROBE = pd.DataFrame({"c": ["a"]})


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


def rows(*ids):
    return pd.DataFrame({"id": ids, "c": "a"})


def count(encoder):
    """How many rows it has seen."""
    return encoder.transform(PROBE)["c_count"][0]


def kept(engine):
    return [(each.generation, count(each)) for each in sqlenc.load("m", engine.db).generations()]


def test_one_generation_is_kept_and_can_be_gone_back_to(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows(1))
    first = sqlenc.load("m", engine.db)
    encoder.update(rows(2))
    assert (count(first), kept(engine)) == (1, [(2, 2), (1, 1)])
    with pytest.raises(sqlenc.ModelError, match="has been replaced"):
        first.update(rows(9))
    encoder.update(rows(3))
    third = sqlenc.load("m", engine.db)
    assert (encoder.rollback(), encoder.rollback(to=2), count(encoder), kept(engine)) == (True, False, 2, [(2, 2)])
    assert len(engine.tables()) == len(encoder.tables()) + 1
    with pytest.raises(sqlenc.ModelError, match="keeps none before it"):
        encoder.rollback()
    with pytest.raises(sqlenc.ModelError, match=r"keeps no generation 1\. Choose from: 2"):
        encoder.rollback(to=1)

    assert encoder.update(rows(3, 4))  # the rows that were rolled back are no longer counted
    assert kept(engine) == [(3, 4), (2, 2)]
    for use in (lambda: count(first), lambda: count(third), third.rollback):
        with pytest.raises(sqlenc.ModelError, match="has been replaced"):
            use()


@on("duckdb")
def test_keep_is_remembered_and_a_rollback_brings_back_the_spec(engine):
    sqlenc.Encoder(SPEC, engine.db).fit(rows(1), keep=3).update(rows(2))
    other = sqlenc.Encoder(SPEC | {"encoders": [{"type": "ordinal", "columns": ["c"]}]}, engine.db)
    other.fit(rows(1), overwrite=True).update(rows(2))
    assert [each.generation for each in other.generations()] == [4, 3, 2, 1]
    assert other.rollback(to=2)
    assert kept(engine) == [(2, count(other)), (1, 1)]
    other.update(rows(3), keep=0)
    assert kept(engine) == [(3, 3)]
    with pytest.raises(sqlenc.SpecError, match="0 or more"):
        other.update(rows(4), keep=["id"])


@on("duckdb")
def test_a_damaged_model_can_be_rolled_back_but_not_to(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows(1), keep=2)
    engine.query(f"insert into {encoder.tables()['stats']} (feature) values ('x')")
    encoder.fit(rows(1, 2)).update(rows(3))
    engine.query("delete from sqlenc_m__v3")
    with pytest.raises(sqlenc.ModelError, match="is damaged"):
        sqlenc.rollback_model("m", engine.db, to=1)
    assert sqlenc.rollback_model("m", engine.db)
    assert count(sqlenc.load("m", engine.db)) == 2


def add_part(encoder):
    """Stores a generation whose `stats` is that of the one before, and a table of its own without rows."""
    before = encoder.model.contents
    with encoder.location.changing("m") as store:
        parts = {"stats": (*before.parts.get("stats", ()), (before.generation, before.token))}
        contents, d = store.claim(replace(before, parts=parts, sizes={"stats": 0}, tables={"stats": ()})), store.work.d
        select = f"select * from {store.table(before, 'stats').sql(d)} where 1 = 0"
        store.work.session.query(d.create_table(store.table(contents, "stats").sql(d), select), "adding a part")
        store.commit(model := Model(encoder.spec, contents))
        store.clear_older(contents)
    return sqlenc.Encoder.of(model, encoder.location)


def test_a_table_in_parts_is_read_copied_and_kept_whole(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows(1, 2))
    oldest = encoder.tables()["stats"]
    encoder = add_part(add_part(add_part(encoder)))
    assert (kept(engine), encoder.tables()["stats (generation 1)"]) == ([(4, 2), (3, 2)], oldest)
    for copy in (pickle.loads(pickle.dumps(encoder)), encoder.save(None)):
        assert (count(copy), copy.model.contents.parts) == (2, {})
        assert count(sqlenc.load("m", copy.location.backend)) == 2
    encoder.rollback()
    assert (count(encoder), len(engine.tables())) == (2, 4)
    encoder.fit(rows(1))
    assert kept(engine) == [(4, 1), (3, 2)]
    engine.query(f"drop table {oldest}")
    with pytest.raises(sqlenc.ModelError, match=f"its table {oldest} is missing"):
        encoder.rollback()
    sqlenc.drop_model("m", engine.db)
    assert engine.tables() == []


@on("mariadb")
def test_without_locks_an_update_that_a_rollback_overtakes_is_not_stored(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows(1))
    encoder.update(rows(2))
    with (
        meanwhile("writing the manifest", lambda: sqlenc.rollback_model("m", engine.db)),
        pytest.raises(sqlenc.ModelError, match="finished first"),
    ):
        encoder.update(rows(3))
    assert kept(engine) == [(1, 1)]


def score_during_changes(db):
    encoder, done = sqlenc.Encoder(SPEC, db).fit(rows(1)), []

    def score():
        seen = {count(encoder)}
        while not done:
            seen.add(count(encoder))
        return seen

    with ThreadPoolExecutor(2) as threads:
        scorers = [threads.submit(score) for _ in range(2)]
        try:
            for _ in range(2):
                encoder.update(rows(7, 8), keep=1)
                encoder.rollback()
                encoder.fit(rows(1), keep=0)
        finally:
            done.append(True)
        assert all(scorer.result() <= {1, 3} for scorer in scorers)


@on("duckdb", "sqlite", "postgresql", "mariadb")
def test_threads_score_while_their_encoder_changes(engine):
    score_during_changes(engine.db)


def test_threads_score_while_their_encoder_changes_in_memory():
    score_during_changes(None)


@on("postgresql")
def test_a_scorer_whose_generation_is_dropped_starts_again(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows(1))
    with meanwhile("setting up the connection", lambda: encoder.fit(rows(1, 2), keep=0)):
        assert count(encoder) == 2
