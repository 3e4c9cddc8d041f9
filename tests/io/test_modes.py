"""Writing into a table that stays: append, merge and replace."""

import itertools
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import sabotage
import sqlenc
from interleaving import meanwhile

COUNT = {"name": "m", "keep": "none", "encoders": [{"type": "count", "columns": ["c"]}]}
SPEC = COUNT | {"id": "id"}
TRAIN = pd.DataFrame({"id": [11, 12, 13], "day": 0, "c": ["a", "b", "b"]})  # so a counts 1, and b 2
FIRST = pd.DataFrame({"id": [1, 2], "c": ["a", "a"]})
SECOND = pd.DataFrame({"id": [2, 3], "c": ["b", "b"]})
AFTER = {"append": [[1, 1], [2, 1], [3, 2]], "merge": [[1, 1], [2, 2], [3, 2]], "replace": [[2, 2], [3, 2]]}


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


with_transactions = on("duckdb", "sqlite", "postgresql", "mariadb", "mysql")


def held(engine, table="scored"):
    return sorted(engine.get(table).values.tolist())


def scratch(engine):
    return [name for name in engine.tables() if "tmp" in name.lower()]


@pytest.mark.parametrize("mode", AFTER)
def test_each_mode_and_its_retry(engine, mode):
    encoder, second = sqlenc.Encoder(SPEC, engine.db).fit(TRAIN), engine.put(SECOND)
    assert encoder.transform(FIRST, "scored", mode="append") == 2
    if mode != "append" and engine.name not in ("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "fakesnow"):
        with pytest.raises(sqlenc.DataError, match=f"cannot {mode} rows on .* --overwrite"):
            encoder.transform(second, "scored", mode=mode)
        assert held(engine) == [[1, 1], [2, 1]]
        return
    written = [encoder.transform(second, "scored", mode=mode) for _ in range(2)]
    assert (written, held(engine), scratch(engine)) == ([1, 0] if mode == "append" else [2, 2], AFTER[mode], [])


def test_a_retried_update_writes_its_training_rows_once(engine):
    encoder = sqlenc.Encoder(SPEC | {"training": {"scheme": "expanding", "time": "day"}}, engine.db)
    encoder.fit_transform(TRAIN, "scored", mode="append")
    batch = SECOND.assign(day=[1, 2])
    assert encoder.update(batch)  # as if the job had stopped before it wrote them
    for written in (2, 0):
        assert (encoder.update(batch, out="scored", mode="append"), encoder.rows_written) == (False, written)
    assert encoder.update(batch[:0], out="scored", mode="append") is False
    assert encoder.update(FIRST[:1].assign(day=3), out="scored", mode="append")
    assert held(engine) == [[1, 1], [2, 2], [3, 3], [11, 0], [12, 0], [13, 0]]


@with_transactions
def test_composite_ids_are_exact_and_columns_go_by_name(engine):
    engine.query("create table scored (c_count bigint, day bigint, id varchar(9))")
    engine.query("create index by_id on scored (id)")
    engine.query("create view shown as select id, day, c_count from scored")
    encoder = sqlenc.Encoder(COUNT | {"id": ["id", "day"]}, engine.db).fit(TRAIN.astype({"id": str}))
    for ids, days, mode, c in [
        (["x", "x"], [1, 2], "merge", "a"),
        (["X", "x"], 1, "merge", "b"),
        (["x ", "x"], 2, "append", "z"),
    ]:
        encoder.transform(pd.DataFrame({"id": ids, "day": days, "c": c}), "scored", mode=mode)
    assert held(engine, "shown") == [["X", 1, 2], ["x", 1, 2], ["x", 2, 1], ["x ", 2, 0]]


@with_transactions
def test_without_ids_only_the_very_same_batch_is_skipped(engine, caplog):
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(TRAIN)

    def append(values):
        return encoder.transform(pd.DataFrame({"c": list(values)}), "scored", mode="append")

    assert [append(values) for values in ("ab", "a", "ba", "aab", "a")] == [2, 1, 0, 3, 0]
    assert (held(engine), "already appended" in caplog.text) == ([[1]] * 4 + [[2]] * 2, True)
    engine.query("delete from scored")
    assert [append(values) for values in ("ab", "a")] == [2, 1]
    encoder.transform(pd.DataFrame({"c": list("zzzzzz")}), "scored", mode="replace")
    assert append("ab") == 2


@on("clickhouse")
def test_without_transactions_an_append_needs_ids(engine):
    with pytest.raises(sqlenc.DataError, match="cannot append without an `id`"):
        sqlenc.Encoder(COUNT, engine.db).fit_transform(TRAIN, "scored", mode="append")
    assert engine.tables() == []


@on("duckdb", "postgresql")
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("id bigint, c_old bigint", "lacks 'c_count'; it also has 'c_old'"),
        ("id bigint, c_count text", "has 'c_count' as (text|varchar), where the rows have integer"),
        ("id text, c_count bigint", "has 'id' as"),
    ],
)
def test_other_columns_are_refused_before_any_work(engine, caplog, columns, message):
    engine.query(f"create table scored ({columns})")
    with caplog.at_level(logging.DEBUG, "sqlenc"), pytest.raises(sqlenc.DataError, match=message):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(TRAIN, "scored", mode="replace")
    assert ("building" in caplog.text, engine.tables()) == (False, ["scored"])


@on("duckdb")
@pytest.mark.parametrize(
    ("spec", "rows", "out", "mode", "message"),
    [
        (COUNT, FIRST, "scored", "merge", "the spec has no `id`"),
        (SPEC, FIRST[["c"]], "scored", "merge", "lacks 'id'"),
        (SPEC, FIRST.assign(id=7), "scored", "merge", "'id' is 7 in several"),
        (SPEC, FIRST.assign(id=pd.array([1, None])), "scored", "append", "'id' is NULL in some"),
        (SPEC, FIRST, "scored.csv", "append", "needs a name in the database"),
        (SPEC, FIRST, None, "append", "needs a name in the database"),
        (SPEC, FIRST, "scored", "upsert", "no mode 'upsert'"),
        (SPEC, "fresh", "fresh", "append", "is the source"),
        (SPEC, "shown", "fresh", "replace", "is read by the source"),
        (SPEC, FIRST, "shown", "append", "is a view"),
        (SPEC, FIRST, "sqlenc_m__v1", "append", "kept for the tables of stored models"),
    ],
)
def test_what_a_mode_refuses(engine, spec, rows, out, mode, message):
    engine.query(f"create view shown as select * from {engine.put(FIRST, 'fresh')}")
    encoder, before = sqlenc.Encoder(spec, engine.db).fit(TRAIN), engine.tables()
    with pytest.raises(sqlenc.DataError, match=message):
        encoder.transform(rows, out, mode=mode)
    assert engine.tables() == before


@on("postgresql", "mariadb")
def test_a_merge_deletes_nothing_that_it_cannot_put_back(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(TRAIN)
    engine.query("create table scored (id bigint primary key, c_count bigint)")
    engine.query("create table notes (id bigint, foreign key (id) references scored (id) on delete cascade)")
    encoder.transform(FIRST, "scored", mode="append")
    with pytest.raises(sqlenc.DataError, match=r"needed by .*notes, and a merge deletes"):
        encoder.transform(SECOND, "scored", mode="merge")
    if engine.name == "mariadb":
        engine.query("create table fragile (id bigint, c_count bigint) engine = MyISAM")
        with pytest.raises(sqlenc.DataError, match="is a MyISAM table"):
            encoder.transform(SECOND, "fragile", mode="merge")


@with_transactions
def test_the_source_may_be_the_rows_that_the_table_lacks(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(TRAIN)
    encoder.transform(FIRST, "scored", mode="append")
    engine.query(f"create view due as select * from {engine.put(SECOND)} where id not in (select id from scored)")
    assert [encoder.transform("due", "scored", mode="merge") for _ in range(2)] == [1, 0]
    assert held(engine) == AFTER["append"]


@with_transactions
@pytest.mark.parametrize("mode", AFTER)
def test_a_row_that_the_table_rejects_leaves_it_and_the_model_as_they_were(engine, mode):
    engine.query("create table scored (id bigint check (id < 3), c_count bigint)")
    encoder = sqlenc.Encoder(SPEC, engine.db)
    encoder.fit_transform(FIRST, "scored", mode=mode)
    with pytest.raises(sqlenc.DatabaseError, match="writing scored"):
        encoder.fit_transform(pd.concat([SECOND, TRAIN[["id", "c"]]]), "scored", mode=mode)
    assert (held(engine), sqlenc.load("m", engine.db).generation, scratch(engine)) == ([[1, 2], [2, 2]], 1, [])


@on("mariadb")
@pytest.mark.parametrize(("spec", "mode"), [(SPEC, "merge"), (COUNT | {"keep": ["id"]}, "append")])
def test_an_interrupt_before_each_statement_leaves_the_table_whole(engine, spec, mode):
    def interrupt():
        raise KeyboardInterrupt

    encoder, second = sqlenc.Encoder(spec, engine.db).fit(TRAIN), engine.put(SECOND)
    encoder.transform(FIRST, "scored", mode=mode)
    after = AFTER["merge"] if mode == "merge" else [[1, 1], [2, 1], [2, 2], [3, 2]]
    for number in itertools.count(12):  # those before only read
        with sabotage.before_statement(number, interrupt):
            try:
                encoder.transform(second, "scored", mode=mode)
                break
            except KeyboardInterrupt:
                assert held(engine) in ([[1, 1], [2, 1]], after)
    assert (number > 20, held(engine)) == (True, after)


@on("postgresql")
def test_two_appends_of_the_same_rows_take_turns(engine):
    encoder, rivals = sqlenc.Encoder(SPEC, engine.db).fit(TRAIN), []
    encoder.transform(FIRST, "scored", mode="append")

    def start_rival():
        rivals.append(threads.submit(encoder.transform, SECOND, "public.scored", mode="append"))
        while not rivals[0].done() and engine.query("select 1 from pg_locks where not granted").empty:
            time.sleep(0.02)

    with ThreadPoolExecutor(1) as threads, meanwhile("writing scored", start_rival):
        encoder.transform(SECOND, "scored", mode="append")
    assert (rivals[0].result(), held(engine)) == (0, AFTER["append"])
