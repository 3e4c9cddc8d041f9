"""No command replaces what it reads or holds, however it reaches it, and it says so before the work."""

import errno
import json
import logging
import os
import traceback
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import sqlenc
from interleaving import meanwhile

MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}
SPEC = {"name": "m", "id": "id", "target": "y", "training": {"scheme": "in_sample"}, "encoders": [MEAN]}
ROWS = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "a", "b"], "y": [1.0, 2.0, 6.0]})
MEANS = [1.5, 1.5, 6]


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


def means(frame):
    return list(frame.sort_values("id")["c_target"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name in ("rows.csv", "data/a.csv"):
        ROWS.to_csv(name, index=False)
    return tmp_path


@pytest.fixture
def refused(caplog):
    """A context that must end in this refusal, with nothing built and no data file or spec changed."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.suffix in (".csv", ".json", ".sql")}

    @contextmanager
    def refusal(message):
        before = contents()
        caplog.clear()
        with caplog.at_level(logging.INFO, "sqlenc"), pytest.raises(sqlenc.DataError, match=message):
            yield
        assert (contents(), "building" in caplog.text, "encoding" in caplog.text) == (before, False, False)

    return refusal


def writers(encoder, source):
    return [
        lambda out: encoder.fit_transform(source, out, overwrite=True),
        lambda out: encoder.transform(source, out, overwrite=True),
        lambda out: encoder.report(source, out, overwrite=True),
    ]


@pytest.mark.parametrize("out", ["data/a.csv", "data/../data/a.csv", "linked/a.csv", "soft.csv", "hard.csv"])
@pytest.mark.parametrize("source", ["data/*.csv", "soft.csv"])
def test_a_source_file_by_any_path(refused, source, out):
    os.symlink("data", "linked"), os.symlink("data/a.csv", "soft.csv"), os.link("data/a.csv", "hard.csv")
    for write in writers(sqlenc.Encoder(SPEC).fit(ROWS), source):
        with refused("is the source"):
            write(out)


def test_the_spec_and_the_dialect_files(refused):
    Path("m.json").write_text(json.dumps(SPEC))
    Path("base.sql").write_text("{% set parent = 'sqlite' %}")
    Path("mine.sql").write_text("{% set parent = 'base.sql' %}")
    encoder = sqlenc.Encoder("m.json", "sqlite:///m.sqlite", dialect="mine.sql").fit(ROWS)
    for write in writers(encoder, "rows.csv"):
        with refused("is the spec"):
            write("m.json")
    for name in ("base.sql", "mine.sql"):
        with refused("is the dialect"):
            sqlenc.load("m", "sqlite:///m.sqlite", dialect="mine.sql").report(out=name, overwrite=True)


@on("duckdb", "sqlite")
def test_the_database_and_its_log(engine, refused):
    encoder, path = sqlenc.Encoder(SPEC, engine.db).fit(ROWS), engine.db.removeprefix("sqlite:///")
    page = encoder.report()
    for out in (path, path + (".wal" if engine.name == "duckdb" else "-wal")):
        with refused("part of the database"):
            page.save(out, overwrite=True)
    os.symlink(path, "link.parquet")
    for write in writers(encoder, "rows.csv"):
        with refused("part of the database"):
            write("link.parquet")
    assert means(sqlenc.load("m", engine.db).transform(ROWS)) == MEANS


def test_an_attached_database(refused):
    db = duckdb.connect()
    db.execute("attach 'raw.duckdb' as raw; create table raw.t as from 'rows.csv'; create view v as from raw.t")
    encoder = sqlenc.Encoder(SPEC, db).fit("v")
    with refused("part of the database"):
        encoder.report("v", "raw.duckdb", overwrite=True)
    with refused("read by the source"):
        encoder.transform("v", "raw.main.t", overwrite=True)


@pytest.mark.parametrize(
    "select",
    [
        "from 'data/a.csv'",
        "from read_csv(['data/*.csv'])",
        "from read_csv(getvariable('folder') || '/a.csv')",
        "from '**/a.csv'",
        'from "inner AS view"',
        "from loaded('data/a.csv')",
        "from fixed()",
        "from query_table('\"inner AS view\"')",
        "from 'rows.csv' where id <= highest()",
        "from 'rows.csv', unnest([c]) union all by name from 'data/a.csv' where false",
    ],
)
def test_a_file_that_a_duckdb_view_reads(refused, select):
    db = duckdb.connect()
    db.execute(
        "set variable folder = 'data'; create view \"inner AS view\" as from 'data/a.csv';"
        "create macro loaded(path) as table from read_csv(path); create macro fixed() as table from 'data/a.csv';"
        f"create macro highest() as (select max(id) from 'data/a.csv'); create view v as {select}"
    )
    encoder = sqlenc.Encoder(SPEC, db).fit(ROWS)
    for write in writers(encoder, "v"):
        with refused("read by the source"):
            write("data/a.csv")
    Path("other.csv").touch()
    assert encoder.transform("v", "other.csv", overwrite=True) == 3


@on("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "clickhouse")
def test_a_table_behind_two_views(engine, refused):
    rows = engine.put(ROWS)
    engine.query(f"create view near as select * from {rows}")
    engine.query("create view far as select * from near")
    for write in writers(sqlenc.Encoder(SPEC, engine.db).fit(ROWS), "far")[:2]:
        for out in (rows, "near", "far"):
            with refused("never replaced"):
                write(out)
    assert engine.get("far").sort_values("id").values.tolist() == ROWS.values.tolist()


@on("duckdb", "postgresql", "mariadb", "clickhouse")
def test_a_namesake_in_another_schema_is_replaced(engine):
    rows, other = engine.put(ROWS), engine.create_schema()
    engine.query(f"create view shown as select * from {rows}")
    for source in (rows, "shown", rows):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(source, f"{other}.{rows}", overwrite=True)
    assert (means(engine.get(f"{other}.{rows}")), list(engine.get(rows))) == (MEANS, list(ROWS))


def test_the_tables_of_any_model(engine, refused):
    theirs = sqlenc.Encoder(SPEC | {"name": "theirs"}, engine.db).fit(ROWS)
    for write in writers(sqlenc.Encoder(SPEC, engine.db).fit(ROWS), ROWS)[:2]:
        for out in (theirs.tables()["stats"], "sqlenc_theirs__v1", "SQLENC_M__V9"):
            with refused("kept for the tables of stored models"):
                write(out)
    assert means(sqlenc.load("theirs", engine.db).transform(ROWS)) == MEANS


@on("postgresql")
def test_partitions_and_inheritance(engine, refused):
    rows = engine.put(ROWS)
    engine.query(
        f"create table whole (like {rows}) partition by range (id); create table part partition of whole default;"
        f"create table parent (like {rows}); create table child () inherits (parent);"
        f"insert into whole select * from {rows}; insert into child select * from {rows}"
    )
    for source, out, message in [
        ("whole", "part", "partition or child of whole"),
        ("part", "whole", "is partitioned"),
        ("parent", "child", "partition or child of parent"),
        ("child", "parent", "is the parent of child"),
        (rows, "part", "partition or child of whole"),
        (rows, "whole", "is partitioned"),
    ]:
        with refused(message):
            sqlenc.Encoder(SPEC, engine.db).fit_transform(source, out, overwrite=True)
    assert (len(engine.get("whole")), len(engine.get("parent"))) == (3, 3)
    assert means(sqlenc.Encoder(SPEC, engine.db).fit_transform("whole")) == MEANS


@on("postgresql")
def test_a_table_that_the_source_reads_through_a_function(engine, refused):
    rows = engine.put(ROWS)
    engine.query(
        "create function given() returns table (id bigint, c text, y float) language plpgsql "
        f"as $$ begin return query select * from {rows}; end $$; create view shown as select * from given()"
    )
    with refused("read by the source"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform("shown", rows, overwrite=True)


@on("mariadb", "mysql", "clickhouse")
def test_a_partitioned_table(engine, refused):
    how = "engine = MergeTree partition by id order by id" if engine.name == "clickhouse" else "partition by hash (id)"
    engine.query(f"create table features (id int) {how}")
    with refused("is partitioned"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "features", overwrite=True)


@on("clickhouse")
def test_a_member_of_a_merge_table(engine, refused):
    engine.put(ROWS, "day_1"), engine.put(ROWS.assign(id=[4, 5, 6]), "day_2"), engine.put(ROWS, "features")
    engine.query(r"create table days as day_1 engine = Merge(currentDatabase(), '^day_\\d')")
    with refused("partition or child of days"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform("days", "day_2", overwrite=True)
    assert sqlenc.Encoder(SPEC, engine.db).fit_transform("days", "features", overwrite=True) == 6


@on("duckdb", "sqlite", "postgresql", "mariadb", "mysql")
def test_a_table_that_a_foreign_key_needs(engine, refused):
    engine.query("create table features (id int primary key, up int check (up > 0) references features (id))")
    engine.query("create table notes (id int, foreign key (id) references features (id))")
    with refused("needed by .*notes"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "features", overwrite=True)
    engine.query("drop table notes")
    assert sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "features", overwrite=True) == 3


@on("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "clickhouse")
def test_a_view_of_the_destination_follows_it_or_stops_the_run(engine, refused):
    engine.query(f"create view given as select * from {engine.put(ROWS)}")
    encoder = sqlenc.Encoder(SPEC, engine.db)
    encoder.fit_transform(ROWS.assign(y=[1, 3, 8]), "features")
    engine.query("create view dashboard as select id, c_target from features")
    if engine.name == "postgresql":
        with refused("needed by view dashboard"):
            encoder.fit_transform("given", "features", overwrite=True)
    else:
        encoder.fit_transform("given", "features", overwrite=True)
    assert means(engine.get("dashboard")) == ([2, 2, 8] if engine.name == "postgresql" else MEANS)


@pytest.mark.parametrize(
    ("out", "meant"),
    [("train.parqet", "train.parquet"), ("train.cvs", "train.csv"), ("train.pkl", "train.parquet")],
)
def test_a_misspelled_extension_is_not_taken_for_a_table(engine, refused, out, meant):
    with refused(f"Did you mean {meant}"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, out)


@pytest.mark.parametrize("out", ["features.train", "features.test", "features.parts", "main.cv", 'train."parqet"'])
def test_a_table_in_a_schema_is_still_one(out):
    db = duckdb.connect()
    db.execute("create table t as from 'rows.csv'")
    sqlenc.Encoder(SPEC, db).fit_transform("t", out)
    assert means(db.sql(f"from {out}").df()) == MEANS


def test_a_database_that_is_a_link_to_a_data_file():
    os.symlink("rows.csv", "m.duckdb")
    with pytest.raises(sqlenc.DatabaseError, match="cannot hold models"):
        sqlenc.Encoder(SPEC, "m.duckdb").fit(ROWS)


@pytest.mark.parametrize("links", [True, False])
def test_of_two_runs_for_one_new_file_one_succeeds(engine, monkeypatch, links):
    def unsupported(*_):
        raise OSError(errno.EPERM, "no links here")

    def rival():
        sqlenc.Encoder(SPEC).fit_transform(ROWS.assign(y=[1, 3, 8]), "out.csv")
        assert len(list(Path().glob(".out.csv.*.partial"))) == 1

    if not links:
        monkeypatch.setattr(os, "link", unsupported)
    with meanwhile("writing the manifest", rival), pytest.raises(sqlenc.DataError, match="already exists"):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "out.csv")
    assert (means(pd.read_csv("out.csv")), sqlenc.list_models(engine.db)) == ([2, 2, 8], [])
    assert sorted(os.listdir()) == ["data", "out.csv", "rows.csv"]


@on("postgresql", "mariadb", "clickhouse")
def test_of_two_runs_for_one_new_table_one_succeeds(engine):
    with (
        meanwhile("writing the manifest", lambda: engine.put(ROWS, "features")),
        pytest.raises(sqlenc.DataError, match="already exists"),
    ):
        sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "features")
    assert (engine.tables(), list(engine.get("features"))) == (["features"], list(ROWS))


def test_the_partial_file_of_a_killed_run_goes_after_a_day():
    (left := Path(".out.csv.0123abcd.partial")).touch()
    os.utime(left, (0, 0))
    sqlenc.Encoder(SPEC).fit_transform(ROWS, "out.csv")
    assert not left.exists()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:Sesame@127.0.0.1/db",
        "postgresql://me:1/a@Sesame@127.0.0.1:5432/db.csv",
        "postgresql://me:open Sesame@127.0.0.1/db",
        "mssql://127.0.0.1/db?odbc_connect=PWD%3DSesame",
    ],
)
def test_a_url_in_the_wrong_place_is_not_repeated(url):
    encoder = sqlenc.Encoder(SPEC).fit(ROWS)
    for misuse in (
        lambda: sqlenc.Encoder(url),
        lambda: sqlenc.Encoder(SPEC, dialect=url),
        lambda: sqlenc.load(url, ":memory:"),
        lambda: encoder.transform(url),
        lambda: encoder.transform(ROWS, url),
        lambda: encoder.report(out=url),
    ):
        with pytest.raises(sqlenc.SqlencError) as raised:
            misuse()
        assert "Sesame" not in "".join(traceback.format_exception(raised.value))
