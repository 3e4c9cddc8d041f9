"""How sqlenc behaves as a guest in a warehouse: types, schemas, rights, failures and passwords."""

import logging
import re
import time
import traceback
from pathlib import Path
from urllib.parse import quote_plus

import pandas as pd
import pytest
import sqlalchemy as sa

import sabotage
import sqlenc
from engines import free_port
from harness import assert_close
from reference_hashing import md5_60

MEAN = {"type": "target", "columns": ["c"], "smoothing": 0}
SPEC = {"name": "m", "id": "id", "target": "y", "training": {"scheme": "in_sample"}, "encoders": [MEAN]}
ROWS = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "a", "b"], "y": [1.0, 2.0, 6.0]})
MEANS = [1.5, 1.5, 6]
SECRET = "s3cr3t/Sesame"


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


with_schemas = on("duckdb", "postgresql", "mariadb", "clickhouse", "mysql", "trino", "spark")


def means(frame):
    return list(frame.sort_values("id")["c_target"])


def kinds(engine, table):
    """The kind that a fit gives each column."""
    names = list(engine.get(table).columns)
    encoder = sqlenc.Encoder({"encoders": [{"type": "count", "columns": names}]}, engine.db).fit(table, overwrite=True)
    return list(encoder.model.contents.facts.kinds.values())


@on("sqlite")
def test_untyped_sqlite_columns_are_known_by_their_values(engine):
    engine.query("create table bare (a, b, c, d unsigned big int)")
    engine.query("insert into bare values (1, 1, 1, 1), (2, 2.5, 'x', 2)")
    engine.query("create view worked as select a + 1 as a, a / 2.0 as b, a || '' as c from bare")
    assert kinds(engine, "bare") == ["integer", "float", "text", "integer"]
    assert kinds(engine, "worked") == ["integer", "float", "text"]


@on("postgresql")
def test_postgresql_types_in_a_materialized_view(engine):
    engine.query("create extension citext; create type interval_kind as enum ('b', 'a')")
    engine.query("create domain amount as int; create domain stock as amount; create domain price as numeric(8, 2)")
    engine.query(
        "create materialized view typed as select n::stock as a, n::price as b, 'a'::interval_kind as e, c::citext, "
        "n::numeric(20, 0) as id, (n + 1e19)::numeric(20, 0) as wide, array[n] as list, now() as at, n * 2.0 as y "
        "from (values (1, 'a'), (2, 'A')) as given (n, c)"
    )
    expected = ["integer", "float", "text", "text", "integer", "text", "text", "timestamp", "float"]
    assert kinds(engine, "typed") == expected
    encoded = sqlenc.Encoder(SPEC, engine.db).fit_transform("typed").sort_values("id")
    assert list(encoded["c_target"]) == [2, 4]
    assert list(encoded["wide"]) == [10**19 + 1, 10**19 + 2]
    assert str(encoded["at"].dt.tz) == "UTC"


@on("mariadb", "mysql")
def test_mysql_types(engine):
    engine.query(
        "create table typed (a boolean, b tinyint(1), c int unsigned, d bigint unsigned, e bigint unsigned, "
        "f enum('b', 'a'), g varchar(2000) character set latin1, h decimal(5, 2) unsigned, i year, j timestamp(6) null)"
    )
    engine.query("insert into typed values (1, 2, 1, 1, 18446744073709551615, 'a', 'é', 1, 2024, '2024-01-01 05:30')")
    expected = ["boolean", "integer", "integer", "integer", "text", "text", "text", "float", "integer", "timestamp"]
    assert kinds(engine, "typed") == expected
    spec = {"keep": ["e"], "encoders": [{"type": "hash", "columns": ["e", "g", "j"]}]}
    texts = [f"e={2**64 - 1}", "g=é", "j=2024-01-01 00:00:00.000000"]
    (row,) = sqlenc.Encoder(spec, engine.db).transform("typed").itertuples(index=False)
    assert list(row) == [2**64 - 1, *(md5_60(text) % 2**20 for text in texts)]


@on("clickhouse")
def test_clickhouse_types_that_cannot_be_null(engine):
    engine.query(
        "create table typed (id UInt64, c LowCardinality(String), d LowCardinality(Nullable(String)), y Float32, "
        "e Enum8('b' = 1, 'a' = 2), f DateTime('Asia/Kolkata'), g Date, h Bool) engine = Memory"
    )
    rest = "'a', '2024-01-01 05:30:00', '2024-01-01', true"
    engine.query(f"insert into typed values (1, 'a', null, 1, {rest}), (2, 'b', 'x', 5, {rest})")
    assert kinds(engine, "typed") == ["integer", "text", "text", "float", "text", "timestamp", "date", "boolean"]
    encoder = sqlenc.Encoder(SPEC | {"encoders": [MEAN, {"type": "hash", "columns": ["e", "f"]}]}, engine.db)
    encoded = encoder.fit_transform("typed")
    assert list(encoded.loc[0, ["e_hash", "f_hash"]]) == [
        md5_60(text) % 2**20 for text in ("e=a", "f=2024-01-01 00:00:00.000000")
    ]
    engine.query("create view fresh as select id, concat(c, 'z') as c, e, f from typed")
    assert means(encoder.transform("fresh")) == [3, 3]


@with_schemas
def test_source_model_and_output_in_three_schemas(engine):
    raw, models, features = (engine.create_schema() for _ in range(3))
    engine.query(f"create view {raw}.clicks as select * from {(rows := engine.put(ROWS))}")
    sqlenc.Encoder(SPEC, engine.db, schema=models).fit_transform(f"{raw}.clicks", f"{features}.clicks")
    assert means(engine.get(f"{features}.clicks")) == MEANS
    assert means(sqlenc.load("m", engine.db, schema=models).transform(rows)) == MEANS
    assert engine.tables() == [rows]
    with pytest.raises(sqlenc.DataError, match="no table nowhere"):
        sqlenc.Encoder(SPEC, engine.db).fit("nowhere.clicks")


@on("trino")
def test_another_catalog(engine):
    place = f"elsewhere.{engine.database}"
    engine.query(f"create schema {place}")
    sqlenc.Encoder(SPEC, engine.db, schema=place).fit_transform(rows := engine.put(ROWS), f"{place}.features")
    assert means(engine.get(f"{place}.features")) == MEANS
    assert engine.tables() == [rows]


def test_mixed_case_names(engine):
    engine.put(ROWS.rename(columns={"c": "C", "y": "Total Sales"}), "Clicks" if engine.keeps_case else "clicks")
    sqlenc.Encoder(SPEC | {"target": "total sales"}, engine.db).fit_transform("Clicks", "features")
    encoded = engine.get("features")
    assert list(encoded.columns) == ["id", "Total Sales" if engine.keeps_case else "total sales", "c_target"]
    assert means(encoded) == MEANS


def user_who_may(engine, *grants):
    """The URL of a new user with these rights alone."""
    user = engine.new_name("guest")
    postgresql = engine.name == "postgresql"
    engine.query(f"create user {user} {'password' if postgresql else 'identified by'} '{SECRET}'")
    if postgresql:
        engine.query(f"revoke temporary on database {engine.database} from public")
    for grant in grants:
        engine.query(f"grant {grant} to {user}")
    return sa.make_url(engine.db).set(username=user, password=SECRET)


def reading(engine):
    return "select on " + ("all tables in schema public" if engine.name == "postgresql" else f"{engine.database}.*")


@on("postgresql", "mariadb", "mysql")
def test_a_source_that_may_only_be_read(engine):
    rows, own = engine.put(ROWS), engine.create_schema()
    writing = f"all on schema {own}" if engine.name == "postgresql" else f"all on {own}.*"
    url = user_who_may(engine, reading(engine), writing)
    sqlenc.Encoder(SPEC, url, schema=own).fit_transform(rows, f"{own}.features")
    assert means(engine.get(f"{own}.features")) == MEANS
    with pytest.raises(sqlenc.DatabaseError, match=r"denied.*may create tables, with --schema"):
        sqlenc.Encoder(SPEC, url).fit(rows)


@on("postgresql", "mariadb", "mysql")
def test_a_new_generation_and_a_new_destination_keep_the_grants_of_the_old(engine):
    encoder = sqlenc.Encoder(SPEC, engine.db)
    encoder.fit_transform(rows := engine.put(ROWS), "features")
    url = user_who_may(engine, *(f"select on {table}" for table in engine.tables()))
    encoder.fit_transform(ROWS.assign(y=ROWS["y"] * 2), "features", overwrite=True, keep=0)
    sqlenc.Encoder(SPEC | {"encoders": [MEAN | {"smoothing": "auto"}]}, engine.db).fit(rows, overwrite=True, keep=1)
    assert len(sqlenc.load("m", url).transform(rows)) == 3  # from a step that is new
    sqlenc.rollback_model("m", engine.db)
    assert means(sqlenc.load("m", url).transform(rows)) == [3, 3, 12]
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as guest:
        assert means(pd.read_sql("select * from features", guest)) == [3, 3, 12]
        with pytest.raises(sa.exc.DBAPIError, match="denied"):
            guest.exec_driver_sql("delete from features")


@on("postgresql", "mariadb")
def test_a_wrong_password_says_where_else_one_can_go(engine, caplog, monkeypatch, tmp_path):
    url = user_who_may(engine, reading(engine))
    if engine.name == "postgresql":  # the test's server trusts everyone else
        rules = Path(engine.query("show hba_file").iloc[0, 0])
        rules.write_text(f"host all {url.username} 127.0.0.1/32 md5\n{rules.read_text()}")
        loaded = engine.query("select pg_conf_load_time(), pg_reload_conf()").iloc[0, 0]
        while engine.query("select pg_conf_load_time()").iloc[0, 0] == loaded:
            time.sleep(0.02)
    message = assert_discreet(lambda: sqlenc.list_models(url.set(password="Sesame")), caplog)
    assert re.search(r"did not accept the user or the password.*(PGPASSWORD|read_default_file)", message)
    bare = url._replace(password=None)
    if engine.name == "postgresql":
        monkeypatch.setenv("PGPASSWORD", SECRET)
    else:
        monkeypatch.setenv("HOME", str(tmp_path))
        (tmp_path / ".my.cnf").write_text(f"[client]\npassword={SECRET}\n")
        bare = bare.update_query_dict({"read_default_file": "~/.my.cnf"})
    assert sqlenc.list_models(bare) == []


@on("sqlite", "postgresql", "mariadb", "mysql")
def test_scoring_needs_no_right_to_write(engine, tmp_path):
    rows = engine.put(ROWS.assign(tags=["x,y", "y", "x"]))
    sqlenc.Encoder(SPEC | {"encoders": [MEAN, {"type": "multi_hot", "columns": ["tags"]}]}, engine.db).fit(rows)
    if engine.name == "sqlite":
        url = engine.db.replace(":///", ":///file:") + "?mode=ro&uri=true"
    else:
        url = user_who_may(engine, reading(engine))
    sqlenc.load("m", url).transform(rows, out := tmp_path / "out.csv")
    assert_close(pd.read_csv(out).sort_values("id").iloc[:, 2:], [[1.5, 1, 1], [1.5, 0, 1], [6, 1, 0]])


def test_a_failure_at_any_statement_leaves_no_scratch_table_and_a_whole_destination(engine):
    def fail():
        raise KeyboardInterrupt

    rows, out = engine.put(ROWS), engine.put(pd.DataFrame({"id": [1], "c_target": [-1.0]}))
    for number in range(1, 100):
        with sabotage.before_statement(number, fail) as fired:
            try:
                sqlenc.Encoder(SPEC, engine.db).fit_transform(rows, out, overwrite=True)
            except KeyboardInterrupt:
                assert fired
        models = [name for name in engine.tables() if name not in (rows, out)]
        assert all(name.startswith("sqlenc_m__v") for name in models)
        assert means(engine.get(out)) == (MEANS if models else [-1])
        if models:
            break
    assert number > 6


@on("mariadb", "mysql", "clickhouse")
def test_a_view_that_is_replaced_does_not_linger_under_another_name(engine):
    engine.query(f"create view features as select * from {(rows := engine.put(ROWS))}")
    sqlenc.Encoder(SPEC, engine.db).fit_transform(rows, "features", overwrite=True)
    assert means(engine.get("features")) == MEANS
    assert not [name for name in engine.query("show tables").iloc[:, 0] if "tmp" in name]


@on("duckdb", "sqlite", "postgresql", "mariadb", "mysql", "clickhouse")
def test_the_table_behind_a_view_is_never_replaced(engine):
    rows, other = engine.put(ROWS), engine.put(ROWS)
    engine.query(f"create view shown as select * from {rows}")
    encoder = sqlenc.Encoder(SPEC | {"keep": "all"}, engine.db)
    with pytest.raises(sqlenc.SqlencError, match=f"{rows} is (read by the source|needed by view shown)"):
        encoder.fit_transform("shown", rows, overwrite=True)
    assert list(engine.get(rows)) == list(ROWS)
    encoder.fit_transform("shown", other, overwrite=True)
    assert means(engine.get(other)) == MEANS


@on("sqlite", "postgresql")
def test_an_engine_that_commits_each_statement_still_gets_a_transaction(engine):
    db, rows = sa.create_engine(engine.db, isolation_level="AUTOCOMMIT"), engine.put(ROWS)
    seen = []
    with sabotage.before_statement(14, lambda: seen.extend(engine.tables())):
        sqlenc.Encoder(SPEC, db).fit_transform(rows, "features")
    assert (seen, means(engine.get("features"))) == ([rows], MEANS)
    with db.connect() as connection:
        connection.exec_driver_sql("create table mine (n int)")
    assert "mine" in engine.tables()
    db.dispose()


@on("mariadb", "mysql")
def test_a_borrowed_connection_gets_its_settings_back(engine):
    sqlenc.Encoder(SPEC, engine.sqlalchemy).fit(ROWS)
    assert engine.query("select @@time_zone, @@max_sort_length").values.tolist() == [["+05:30", 1024]]


@on("mariadb")
def test_mariadb_looks_categories_up_by_index(engine):
    n = pd.Series(range(300))
    encoder = sqlenc.Encoder(SPEC, engine.db).fit(pd.DataFrame({"id": n, "c": n.astype(str), "y": n}))
    assert list(engine.query(f"show index from {encoder.tables()['stats']}")["Column_name"]) == ["category"]


@on("mysql")
def test_mysql_without_md5_says_how_to_get_it(engine):
    rows = engine.put(ROWS)
    engine.query("un" + engine.install_md5)
    try:
        with pytest.raises(sqlenc.DatabaseError, match="INSTALL COMPONENT"):
            sqlenc.Encoder({"encoders": [{"type": "hash", "columns": ["c"]}]}, engine.db).fit_transform(rows, "out")
    finally:
        engine.query(engine.install_md5)
    assert engine.tables() == [rows]


@on("postgresql")
def test_standard_sql_does_what_it_can_and_refuses_the_rest_before_writing(engine, caplog):
    rows = engine.put(ROWS.assign(at=pd.Timestamp("2024-01-01")))
    for change in (
        {"encoders": [MEAN, {"type": "hash", "columns": ["c"]}]},
        {"encoders": [MEAN, {"type": "multi_hot", "columns": ["c"]}]},
        {"training": {"scheme": "expanding", "time": "at"}},
    ):
        with caplog.at_level(logging.DEBUG, "sqlenc"), pytest.raises(sqlenc.SpecError, match="standard dialect"):
            sqlenc.Encoder(SPEC | change, engine.db, dialect="standard").fit_transform(rows, "features")
    assert ("building" in caplog.text, engine.tables()) == (False, [rows])
    assert means(sqlenc.Encoder(SPEC, engine.db, dialect="standard").fit_transform(ROWS.assign(b=True))) == MEANS


@on("sqlite")
def test_an_unknown_database_that_folds_names_to_upper_case(engine):
    engine.put(ROWS.rename(columns=str.upper), "CLICKS")
    db = sa.create_engine(engine.db)
    db.dialect.name, db.dialect.requires_name_normalize = "unheard_of", True
    listed, described = db.dialect.get_table_names, db.dialect.get_columns
    db.dialect.get_table_names = lambda *args, **more: list(map(db.dialect.normalize_name, listed(*args, **more)))
    db.dialect.get_columns = lambda *args, **more: [
        column | {"name": db.dialect.normalize_name(column["name"])} for column in described(*args, **more)
    ]
    encoder = sqlenc.Encoder(SPEC, db)
    assert list(encoder.fit_transform("clicks").columns) == ["ID", "Y", "c_target"]
    assert encoder.location.backend.dialect.name == "standard"


def assert_discreet(action, caplog):
    with caplog.at_level(logging.DEBUG), pytest.raises(sqlenc.DatabaseError) as raised:
        action()
    error, told = raised.value, [caplog.text]
    while error:
        told += [repr(error), *traceback.format_exception_only(error)]
        error = error.__cause__ or error.__context__
    assert "Sesame" not in "".join(told)
    return str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://me:{secret}@127.0.0.1:{port}/db",
        "postgresql+psycopg://me@127.0.0.1:{port}/db?password={secret}&sslmode={secret}",
        "postgresql+psycopg://me@127.0.0.1:{port}/db?odbc_connect=PWD%3D%7B{secret}%7D%3B",
        "postgresql+psycopg://me:x@{secret}@127.0.0.1:{port}/db",
        "postgresql+psycopg://me:{secret}/db",
        "mysql+pymysql://me:{secret}@127.0.0.1:{port}/db?connect_timeout={secret}",
        "clickhouse://me:{secret}@127.0.0.1:{port}/db",
        "unheard+of://me:{secret}@127.0.0.1:{port}/db",
    ],
)
def test_no_password_is_told_when_connecting_fails(url, caplog):
    url = url.format(secret=quote_plus(SECRET), port=free_port())
    assert_discreet(lambda: sqlenc.Encoder(SPEC, url).fit(ROWS), caplog)


@on("postgresql")
def test_no_password_is_told_when_a_statement_fails(engine, caplog):
    engine.query(f"create view broken as select id, c, (c || '{SECRET}')::float as y from {engine.put(ROWS)}")
    encoder = sqlenc.Encoder(SPEC, sa.make_url(engine.db).update_query_dict({"password": SECRET}))
    assert "a***" in assert_discreet(lambda: encoder.fit("broken"), caplog)
    assert "Sesame" not in repr(encoder)


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        ("mysql+absent", r"sqlenc\[mysql\].*mysql\+pymysql://"),
        ("hive+absent", r"sqlenc\[spark\]"),
        ("nil", "SQLAlchemy"),
    ],
)
def test_a_missing_driver_names_its_extra(start, advice):
    with pytest.raises(sqlenc.DatabaseError, match=advice):
        sqlenc.Encoder(SPEC, f"{start}://127.0.0.1/db")


@on("mariadb")
def test_a_url_without_a_driver_gets_that_of_the_extra(engine):
    assert means(sqlenc.Encoder(SPEC, engine.db.replace("+pymysql", "")).fit_transform(ROWS)) == MEANS
