"""A view that encodes a table with whatever generation of the model is current."""

import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import assert_same

SPEC = {"name": "m", "id": "id", "keep": "none", "encoders": [{"type": "count", "columns": ["c"]}]}
ONE_HOT = SPEC | {"encoders": [{"type": "one_hot", "columns": ["c"]}]}


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


with_views = on("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "clickhouse")


def rows(values, start=0):
    return pd.DataFrame({"id": range(start, start + len(values)), "c": list(values)})


def shown(engine, view="live"):
    return engine.get(view).sort_values("id").iloc[:, 1:].values.tolist()


@with_views
def test_it_follows_the_source_and_every_change_of_the_model(engine):
    engine.query(f"create view fresh as select * from {(table := engine.put(rows('a')))}")
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows("abb"), keep=0)
    for _ in range(2):
        encoder.transform("fresh", "live", view=True)
    engine.query("create view reader as select id, c_count from live")
    engine.query(f"insert into {table} values (1, 'b'), (2, 'z')")
    assert (shown(engine, "reader"), encoder.views()) == ([[1], [2], [0]], {"live": "fresh"})
    encoder.update(rows("z", 9))
    assert shown(engine, "reader") == [[1], [2], [1]]
    sqlenc.Encoder(SPEC).fit(rows("zz")).save(engine.db, overwrite=True)
    assert shown(engine, "reader") == [[0], [0], [2]]

    engine.query("drop view reader")
    sqlenc.Encoder(ONE_HOT, engine.db).fit(rows("aab"), overwrite=True, keep=1)
    assert shown(engine) == [[1, 0], [0, 1], [0, 0]]
    sqlenc.rollback_model("m", engine.db)
    assert shown(engine) == [[0], [0], [2]]
    sqlenc.drop_model("m", engine.db)
    assert set(engine.tables()) <= {table, "fresh"}


@with_views
def test_it_gives_what_transform_does(engine):
    encoders = [{"type": kind, "columns": ["shop", "colour"]} for kind in ("target", "woe", "ordinal")]
    spec, frame, new = samples.spec("kfold", "binary", None, encoders), samples.sample(), samples.new_rows()
    sqlenc.Encoder(spec, engine.db).fit(frame).transform(engine.put(new), "live", view=True)
    assert_same(engine.get("live"), reference.score(spec, frame, new))


@on("duckdb", "postgresql", "mariadb")
def test_derived_columns_are_worked_out_in_the_view(engine):
    spec = SPEC | {"derive": {"d": {"sql": "lower(c)"}}, "encoders": [{"type": "count", "columns": ["d"]}]}
    sqlenc.Encoder(spec, engine.db).fit(rows("aAb")).transform(table := engine.put(rows("A")), "live", view=True)
    engine.query(f"insert into {table} values (1, 'B')")
    assert shown(engine) == [[2], [1]]


@on("postgresql", "mariadb")
def test_a_change_that_it_cannot_follow_is_not_made(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(rows("ab"))
    encoder.transform(engine.put(rows("a")), "live", view=True)
    other = sqlenc.Encoder(SPEC | {"encoders": [{"type": "count", "columns": ["d"]}]}, engine.db)
    with pytest.raises(sqlenc.DataError, match=r"The view live cannot follow.*has no column 'd'"):
        other.fit(rows("aa").assign(d=1), overwrite=True)
    if engine.name == "postgresql":
        engine.query("create view reader as select * from live")
        with pytest.raises(sqlenc.DatabaseError, match="First drop what reads it"):
            sqlenc.Encoder(ONE_HOT, engine.db).fit(rows("ab"), overwrite=True)
    assert (sqlenc.load("m", engine.db).generation, shown(engine)) == (1, [[1]])


@with_views
def test_a_view_that_someone_has_replaced_is_left_alone(engine, caplog):
    encoder, table = sqlenc.Encoder(SPEC, engine.db).fit(rows("ab")), engine.put(rows("a"))
    encoder.transform(table, "live", view=True)
    engine.query("drop view live")
    engine.query(f"create view live as select * from {table}")
    encoder.fit(rows("aa"))
    assert (shown(engine), encoder.views(), "no longer follows" in caplog.text) == ([["a"]], {}, True)
    with pytest.raises(sqlenc.DataError, match="not a view that sqlenc made"):
        encoder.transform(table, "live", view=True, overwrite=True)


@on("duckdb")
def test_what_a_view_refuses(engine):
    encoder, table = sqlenc.Encoder(SPEC, engine.db).fit(rows("ab")), engine.put(rows("a"))
    encoder.transform(table, "live", view=True)
    strict = SPEC | {"name": "strict", "encoders": [{"type": "ordinal", "columns": ["c"], "unseen": "error"}]}
    for who, source, out, more, message in [
        (encoder, rows("a"), "other", {}, "reads a table or view of the same database"),
        (encoder, table, "other.csv", {}, "needs a name in the database"),
        (encoder, table, "other", {"mode": "merge"}, "holds no rows"),
        (encoder, table, table, {"overwrite": True}, "is the source"),
        (encoder, engine.put(rows("b")), "live", {}, "already exists"),
        (sqlenc.Encoder(strict, engine.db).fit(rows("a")), table, "other", {}, "a view cannot"),
    ]:
        with pytest.raises(sqlenc.DataError, match=message):
            who.transform(source, out, view=True, **more)
    assert encoder.views() == {"live": table}


TIMED = SPEC | {"training": {"scheme": "expanding", "time": "day", "as_of": "row"}}
TIMED["encoders"] = [{"type": "count", "columns": ["c"], "windows": [2, "all"]}]


@with_views
def test_it_scores_each_row_as_of_its_time_from_a_history_in_parts(engine):
    encoder = sqlenc.Encoder(TIMED, engine.db).fit(rows("aa").assign(day=[1, 2]), keep=0)
    encoder.transform(table := engine.put(rows("a").assign(day=9)), "live", view=True)
    for day in (3, 4):
        encoder.update(rows("a", day).assign(day=day))
    engine.query(f"insert into {table} values (1, 'a', 4), (2, 'a', 5)")
    assert (shown(engine), len(encoder.model.contents.parts["history"])) == ([[0, 4], [2, 3], [2, 4]], 2)
