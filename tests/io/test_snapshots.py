"""A run reads its source as of one moment, and as the source's owner sees it."""

import logging

import pandas as pd
import pytest
import sqlalchemy as sa

import sqlenc
from harness import assert_close
from interleaving import meanwhile
from reference_hashing import md5_60

MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}
SPEC = {"name": "m", "id": "id", "target": "y", "keep": "all", "training": {"scheme": "in_sample"}, "encoders": [MEAN]}
TAGS = {"name": "tags", "keep": "all", "encoders": [{"type": "multi_hot", "columns": ["tags"]}]}
ROWS = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "a", "b"], "y": [1.0, 2.0, 6.0]})
MANY = pd.DataFrame({"id": range(200)}).assign(c=lambda rows: rows["id"] % 7, y=lambda rows: rows["id"] ** 0.5)
MANY["tags"] = [f"{'even' if n % 2 == 0 else 'odd'},any{' ' * n}" for n in MANY["id"]]


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


with_views = on("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "clickhouse", "trino")


def random_view(engine, how):
    rows, random = engine.put(MANY), "rand()" if engine.name in ("mariadb", "mysql", "clickhouse") else "random()"
    selects = {
        "samples": f"select * from {rows} order by {random} limit 100",
        "numbers": "select row_number() over (order by lot) as id, c, y, tags "
        f"from (select c, y, tags, {random} as lot from {rows} where id < 100 limit 100) as lots",
    }
    engine.query(f"create view drawn as {selects[how]}")
    return "drawn"


def read_only(engine):
    """The database, for a user who may read its tables and do nothing else."""
    if engine.name == "sqlite":
        return engine.db.replace(":///", ":///file:") + "?mode=ro&uri=true"
    user = engine.new_name("reader")
    engine.query(f"create user {user}")
    if engine.name == "postgresql":
        engine.query(f"revoke temporary on database {engine.database} from public")
    tables = "all tables in schema public" if engine.name == "postgresql" else f"{engine.database}.*"
    engine.query(f"grant select on {tables} to {user}")
    return sa.make_url(engine.db).set(username=user)


@with_views
@pytest.mark.parametrize("how", ["samples", "numbers"])
def test_a_fit_on_a_random_view(engine, how):
    spec = SPEC | {"training": {"scheme": "leave_one_out"}, "encoders": [MEAN, {"type": "count", "columns": ["c"]}]}
    encoder = sqlenc.Encoder(spec, engine.db)
    train = encoder.fit_transform(random_view(engine, how))
    labels = train.groupby("c")["y"]
    assert (len(train), train["id"].is_unique) == (100, True)
    assert_close(train["c_target"], (labels.transform("sum") - train["y"]) / (labels.transform("size") - 1))
    assert_close(encoder.transform(train[list(MANY)])["c_target"], labels.transform("mean"))
    assert not [name for name in engine.tables() if "tmp" in name]


@with_views
def test_an_update_from_a_random_view(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(MANY.assign(id=MANY["id"] + 1000))
    encoder.update(random_view(engine, "samples"))
    by_category, overall = engine.get(encoder.tables()["stats"]).groupby("feature")["label_sum"].sum()
    assert_close([by_category], [overall])


@with_views
@pytest.mark.parametrize("out", [None, "scored"])
def test_scoring_a_random_view(engine, out):
    scored = sqlenc.Encoder(TAGS, engine.db).fit(MANY).transform(random_view(engine, "samples"), out)
    scored = engine.get(out) if out else scored
    assert (len(scored), scored["id"].is_unique) == (100, True)
    assert list(scored["tags_odd"]) == list(scored["id"] % 2)


@on("sqlite", "postgresql", "mariadb", "mysql")
def test_a_scorer_without_the_right_to_copy_a_view_reads_it_once_or_is_refused(engine):
    view = random_view(engine, "samples")
    sqlenc.Encoder(SPEC, engine.db).fit(MANY), sqlenc.Encoder(TAGS, engine.db).fit(MANY)
    db = read_only(engine)
    scored = sqlenc.load("m", db).transform(view)
    assert_close(scored["c_target"], scored["c"].map(MANY.groupby("c")["y"].mean()))
    if engine.name == "sqlite":  # anyone may make temporary tables
        scored = sqlenc.load("tags", db).transform(view)
        assert list(scored["tags_odd"]) == list(scored["id"] % 2)
    else:
        with pytest.raises(sqlenc.DataError, match="reads each row twice"):
            sqlenc.load("tags", db).transform(view)


@on("duckdb", "postgresql", "mariadb", "mysql", "clickhouse", "trino")
@pytest.mark.parametrize("moment", ["building stats", "writing the manifest", "writing features"])
def test_a_table_that_is_written_to_during_a_fit(engine, moment):
    rows = engine.put(ROWS)
    encoder = sqlenc.Encoder(SPEC, engine.db)
    with meanwhile(moment, lambda: engine.query(f"insert into {rows} values (1, 'a', 99), (4, 'z', 99)")):
        encoder.fit_transform(rows, "features")
    assert list(engine.get("features").sort_values("id")["c_target"]) == [1.5, 1.5, 6]
    assert (len(engine.get(rows)), list(encoder.transform(ROWS)["c_target"])) == (5, [1.5, 1.5, 6])


@on("mariadb", "mysql")
def test_a_scorer_who_may_write_only_beside_the_destination(engine):
    sqlenc.Encoder(SPEC, engine.db).fit(rows := engine.put(ROWS))
    db, own = read_only(engine), engine.create_schema()
    engine.query(f"grant all on {own}.* to {db.username}")
    assert sqlenc.load("m", db).transform(rows, f"{own}.scored") == 3


@on("mariadb", "mysql")
def test_a_column_is_typed_by_the_rows_that_are_encoded(engine):
    engine.query("create table flags (id int, c tinyint(1), y double)")
    engine.query("insert into flags values (1, 0, 1), (2, 1, 2)")
    with meanwhile("reading flags", lambda: engine.query("insert into flags values (3, 2, 6)")):
        train = sqlenc.Encoder(SPEC, engine.db).fit_transform("flags")
    assert list(train.sort_values("id")["c_target"]) == [1, 2, 6]


@on("clickhouse")
def test_a_view_keeps_its_own_way_of_joining(engine):
    engine.query(
        "create view joined as select a.number as id, b.c as c, a.number * 1.5 as y "
        "from numbers(3) as a left join (select toUInt64(2) as id, 'b' as c) as b on a.number = b.id"
    )
    assert list(sqlenc.Encoder(SPEC, engine.db).fit_transform("joined").sort_values("id")["c"]) == ["", "", "b"]


@on("sqlite")
def test_sqlite_scores_the_rows_that_it_checked(engine):
    engine.query("pragma journal_mode = wal")
    encoder, rows = sqlenc.Encoder(SPEC, engine.db).fit(ROWS), engine.put(ROWS)
    with meanwhile("fetching rows", lambda: engine.query(f"insert into {rows} values (4, 'z', 99)")):
        assert len(encoder.transform(rows)) == 3


@on("postgresql")
@pytest.mark.parametrize("source", ["given", "shown"])
def test_a_table_that_is_reloaded_as_a_run_starts_does_not_pass_for_empty(engine, source):
    encoder, rows = sqlenc.Encoder(SPEC, engine.db).fit(ROWS), engine.put(ROWS)
    engine.query(f"create table given as select * from {rows}; create view shown as select * from given")
    with (
        meanwhile("reading the columns", lambda: engine.query(f"truncate given; insert into given table {rows}")),
        pytest.raises(sqlenc.DataError, match=r"given was emptied or replaced.*Run it again"),
    ):
        encoder.transform(source)
    assert len(encoder.transform(source)) == 3


@on("duckdb", "sqlite", "postgresql")
def test_only_the_needed_columns_of_a_view_are_copied_and_none_of_a_table(engine, caplog):
    rows = engine.put(ROWS.assign(ballast="x"))
    engine.query(f"create view shown as select * from {rows}")
    encoder = sqlenc.Encoder(SPEC | {"keep": "none"}, engine.db)
    for source in (rows, "shown"):
        with caplog.at_level(logging.DEBUG, "sqlenc"):
            encoder.fit_transform(source)
        assert ("__snapshot" in caplog.text, 'source."ballast"' in caplog.text) == (source == "shown", False)


def in_local_time(engine):
    """A table of two instants, in a database whose clock is not UTC. Gives them in UTC, and their local hours."""
    if engine.name == "postgresql":  # New York's clocks showed 01:30 twice that night
        engine.query(f"alter database {engine.database} set timezone = 'America/New_York'")
        engine.sqlalchemy.dispose()
        engine.query("create table events (id int, at timestamptz, clock timestamp)")
        values, utc, hours = ["2024-11-03 01:30-04", "2024-11-03 01:30-05"], ["05:30", "06:30"], [1, 1]
    else:  # the server is five and a half hours ahead
        engine.query("create table events (id int, at timestamp(6) null, clock datetime)")
        values, utc, hours = ["2024-11-03 09:00", "2024-11-03 10:15"], ["03:30", "04:45"], [9, 10]
    for number, value in enumerate(values):
        engine.query(f"insert into events values ({number}, '{value}', '2024-03-10 02:30')")
    engine.query("create view hours as select id, at, clock, extract(hour from at) as h from events")
    return [f"2024-11-03 {time}:00.000000" for time in utc], hours


def buckets(column, values):
    return [md5_60(f"{column}={value}") % 2**20 for value in values]


HASHES = {"name": "z", "keep": "all", "encoders": [{"type": "hash", "columns": ["at", "clock", "h"]}]}
zoned = on("postgresql", "mariadb", "mysql")


@zoned
@pytest.mark.parametrize("way", ["frame", "table", "read only"])
def test_a_view_keeps_its_owners_time_zone_and_instants_stay_instants(engine, way):
    utc, hours = in_local_time(engine)
    encoder = sqlenc.Encoder(HASHES, read_only(engine) if way == "read only" else engine.db)
    encoded = encoder.transform("hours", "encoded" if way == "table" else None)
    encoded = (engine.get("encoded") if way == "table" else encoded).sort_values("id")
    assert (list(encoded["h"]), list(encoded["at_hash"])) == (hours, buckets("at", utc))
    assert list(encoded["clock_hash"]) == buckets("clock", ["2024-03-10 02:30:00.000000"] * 2)
    kept = engine.get("events").sort_values("id")["at"] if way == "table" else pd.to_datetime(utc, utc=True)
    assert [time.isoformat() for time in encoded["at"]] == [time.isoformat() for time in kept]


@zoned
def test_uploaded_instants_do_not_depend_on_the_time_zone(engine):
    utc, hours = in_local_time(engine)
    frame = pd.DataFrame({"at": pd.to_datetime(utc, utc=True).tz_convert("Asia/Tokyo"), "clock": 0, "h": hours})
    assert list(sqlenc.Encoder(HASHES, engine.db).transform(frame)["at_hash"]) == buckets("at", utc)


@zoned
def test_a_printed_script_keeps_the_time_zone(engine):
    utc, hours = in_local_time(engine)
    script = sqlenc.script(HASHES, "hours", dialect=engine.name, db=engine.db)
    with engine.sqlalchemy.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for statement in script.split(";\n")[:-1]:
            engine.rows(connection, statement)
    encoded = engine.get("z_train").sort_values("id")
    assert list(encoded["h"]) == hours
    assert list(encoded["at_hash"]) == buckets("at", utc)
