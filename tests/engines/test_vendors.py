"""What sqlenc assumes of other systems is what their manuals and drivers say.

Redshift and SQL Server cannot be run, so PostgreSQL runs those of their primitives that it can read.
"""

import datetime
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
import sqlglot

import sqlenc
from engines import free_port
from sqlenc.compiler.dialects import get_dialect
from sqlenc.engines import connect

ROWS = pd.DataFrame({"id": [1, 2, 3], "c": ["a", "a", "b"]})
SPEC = {"name": "m", "id": "id", "encoders": [{"type": "count", "columns": ["c"]}]}


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


def dialect_of(engine):
    with connect(engine.db).session(write=False) as session:
        return session.dialect


def postgresql_like(name, folder, *variables):
    """A dialect file for PostgreSQL that has these variables of another dialect."""
    values = {"parent": "postgresql"} | {each: getattr(get_dialect(name), each) for each in variables}
    (path := folder / "like.sql").write_text("".join(f"{{% set {key} = {value!r} %}}" for key, value in values.items()))
    return str(path)


def before_each_statement(db, action):
    sa.event.listen(db, "before_cursor_execute", lambda connection, cursor, sql, *rest: action(sql))


# ---- Missing tables ----


@on("trino", "spark", "zetasql")
def test_a_missing_table_is_told_from_a_missing_column(engine):
    with connect(engine.db).session(write=False) as session:
        d, table = session.dialect, engine.put(ROWS)
        for sql, is_table in [(f"select * from {d.quote('absent')}", True), (f"select absent from {table}", False)]:
            with pytest.raises(sqlenc.DatabaseError) as raised:
                session.query(sql, "reading")
            assert bool(re.search(d.no_table, str(raised.value))) == is_table


@pytest.mark.parametrize(
    ("name", "message", "is_table"),
    [
        ("snowflake", "002003 (42S02): SQL compilation error:\nObject 'M' does not exist or not authorized.", True),
        ("snowflake", "002003 (02000): SQL compilation error:\nSchema 'A.B' does not exist or not authorized.", False),
        ("mssql", "(208, b\"Invalid object name 'dbo.m'.DB-Lib error message 20018, severity 16\")", True),
        ("mssql", "(207, b\"Invalid column name 'part'.DB-Lib error message 20018, severity 16\")", False),
        ("bigquery", "404 Not found: Table shop:raw.m was not found in location US", True),
        ("bigquery", "404 Not found: Dataset shop:raw was not found in location US", False),
        ("redshift", 'relation "m" does not exist', True),
        ("redshift", "table 3379442 dropped by concurrent transaction", True),
        ("redshift", "permission denied for relation m", False),
    ],
)
def test_the_vendors_words_for_a_missing_table(name, message, is_table):
    assert bool(re.search(get_dialect(name).no_table, message)) == is_table


# ---- BigQuery ----


@on("zetasql")
def test_bigquery_keeps_percent_signs_in_values_and_names(engine):
    values = ["50%", "50%%", "50%%%", "%%%%", "%(x)s"]
    spec = {"name": "m", "id": "id", "encoders": [{"type": "ordinal", "columns": ["a%%b"], "categories": values}]}
    frame = pd.DataFrame({"id": range(5), "a%%b": values})
    sqlenc.Encoder(spec | {"keep": "all"}, engine.db).fit(frame)
    sqlenc.load("m", engine.db).transform(engine.put(frame), "`all%%`")
    assert "all%%" in engine.tables()
    assert engine.get("all%%").sort_values("id").values.tolist() == [[n, text, n] for n, text in enumerate(values)]


@on("zetasql")
@pytest.mark.parametrize("replacing", [False, True])
def test_bigquery_expires_what_a_killed_run_would_leave_and_nothing_else(engine, replacing):
    project, lasting, expiring = engine.project, set(), set()
    if replacing:
        engine.put(ROWS, "features")

    def note(sql):
        scratch = {name for name in project.tables if "sqlenc_tmp__" in name}
        expiring.update(scratch & project.expiring)
        if "rename" not in sql:  # the output is made to last just before it gets its name
            lasting.update(scratch - project.expiring)

    before_each_statement(engine.db, note)
    sqlenc.Encoder(SPEC, engine.db).fit_transform(ROWS, "features", overwrite=replacing)
    assert lasting == set()
    assert {"source", "output"} <= {name.rpartition("__")[2] for name in expiring}
    assert "features" in engine.tables()
    assert project.expiring == set()


@on("zetasql")
def test_bigquery_takes_a_statement_of_the_length_that_the_dialect_allows(engine):
    limit = get_dialect("bigquery").max_statement
    assert engine.query("select 1 as n".ljust(limit))["n"].tolist() == [1]
    with pytest.raises(sa.exc.DatabaseError, match="too large"):
        engine.query("select 1 as n".ljust(limit * 11 // 10))


# ---- Time zones ----

# New York skipped the first of these hours, and had the second twice.
CLOCKS = [
    "2024-03-10 02:30:00.123456",
    "2024-11-03 01:30:00.000000",
    "1969-12-31 23:59:59.999999",
    "2204-01-01 00:00:00.000001",
]


def micros(clock):
    return (datetime.datetime.fromisoformat(clock) - datetime.datetime(1970, 1, 1)) // datetime.timedelta(0, 0, 1)


@pytest.mark.parametrize("name", ["bigquery", "databricks", "mssql", "redshift", "snowflake", "spark", "trino"])
def test_no_setting_of_the_session_is_changed(name):
    assert get_dialect(name).settings == []


@on("zetasql", "fakesnow")
def test_times_do_not_depend_on_the_sessions_zone(engine):
    d = dialect_of(engine)
    for clock in CLOCKS:
        for value in (d.parse_timestamp(d.text(clock)), d.parse_zoned(d.text(clock))):
            found = engine.query(f"select {d.epoch(value, 'timestamp')} as a, {d.iso_timestamp(value)} as b")
            assert found.values.tolist() == [[micros(clock), clock]]
    day, unknown = "cast('2024-03-10' as date)", d.parse_timestamp("null")
    found = engine.query(f"select {d.epoch(day, 'date')} as a, {d.epoch(unknown, 'timestamp')} as b")
    assert found.values.tolist() == [[micros("2024-03-10"), None]]


@on("postgresql")
def test_redshift_spells_times_alike_in_any_zone(engine):
    d = get_dialect("redshift")
    with engine.sqlalchemy.begin() as connection:
        engine.rows(connection, "set local timezone = 'America/New_York'")
        for clock in CLOCKS:
            for value in (d.parse_timestamp(d.text(clock)), f"cast({d.parse_zoned(d.text(clock))} as timestamptz)"):
                assert engine.rows(connection, f"select {d.iso_timestamp(value)}").iloc[0, 0] == clock
                assert d.utc(value) in d.epoch(value, "timestamp")


# ---- Redshift and SQL Server ----


@on("postgresql")
def test_redshift_is_asked_for_no_more_rows_at_a_time_than_one_node_allows(engine, tmp_path):
    sizes = []

    @sa.event.listens_for(engine.sqlalchemy, "connect")
    def count_fetches(connection, record):
        class Counting(connection.server_cursor_factory):
            def fetchmany(self, size=0):
                sizes.append(size)
                return super().fetchmany(size)

        connection.server_cursor_factory = Counting

    source = engine.put(pd.DataFrame({"id": range(2500), "c": "a"}))
    engine.sqlalchemy.dispose()
    encoder = sqlenc.Encoder(SPEC, engine.sqlalchemy, dialect=postgresql_like("redshift", tmp_path, "max_fetch"))
    assert sorted(encoder.fit(source).transform(source)["id"]) == list(range(2500))
    assert max(sizes) == 1000


@pytest.mark.parametrize("namespace", [(), ("raw",), ("shop", "raw")])
def test_redshift_mixes_no_function_of_the_leader_node_with_a_system_view(namespace):
    d = get_dialect("redshift")
    for sql in (d.list_tables(namespace), d.list_columns(d.quote("t"), namespace, "t")):
        sqlglot.parse_one(sql, read="redshift")
        assert ("svv_" in sql) != bool(re.search(r"current_schema|\bpg_", sql))


@on("postgresql")
def test_redshift_lists_the_tables_and_views_of_the_search_path(engine):
    engine.query(f"create view seen as select * from {engine.put(ROWS, 'clicks')}")
    engine.query(f"create table {engine.create_schema()}.hidden (n int)")
    assert sorted(engine.query(get_dialect("redshift").list_tables(()))["relname"]) == ["clicks", "seen"]


@on("postgresql")
def test_sql_server_commits_each_table_at_once_and_gives_the_connection_back_as_it_was(engine, tmp_path):
    dialect = postgresql_like("mssql", tmp_path, "transactional", "autocommit", "settings", "temporary")
    db, source, uncommitted = sa.create_engine(engine.db, pool_size=1), engine.put(ROWS), []
    waiting = "select pid from pg_stat_activity where datname = current_database() and state = 'idle in transaction'"
    before_each_statement(db, lambda sql: uncommitted.extend(engine.query(waiting)["pid"]))
    assert sqlenc.Encoder(SPEC, db, dialect=dialect).fit_transform(source, "features") == 3
    assert uncommitted == []
    with db.connect() as connection:
        connection.exec_driver_sql("drop table features")
    assert "features" in engine.tables()
    db.dispose()


# ---- Numbers and text ----


def floats():
    """32-bit floats of every size, whose shortest spellings have from 1 to 9 digits."""
    rng = np.random.default_rng(0)
    chosen = [13.99, -0.1, 0, 0.01, 1000, 1e10, 16777216, 1.0000001, 1234.5677, 114.024994, 3.4028235e38, 1.2e-38]
    return np.array([*chosen, *rng.normal(size=100) * 10.0 ** rng.integers(-30, 6, 100)], np.float32)


def assert_shortest(engine, d, single):
    rows = ", ".join(f"({n}, cast('{value!s}' as {single}))" for n, value in enumerate(floats()))
    rows += f", ({len(floats())}, null)"
    found = engine.query(f"select {d.shortest('x')} as y from (values {rows}) as t (n, x) order by n")["y"]
    np.testing.assert_array_equal(found.astype(float), [*(float(str(value)) for value in floats()), np.nan])


@on("postgresql")
@pytest.mark.parametrize("name", ["redshift", "mssql"])
def test_a_32_bit_float_is_read_as_its_shortest_spelling(engine, name):
    engine.query(
        "create function format(x float, style text, culture text) returns text language sql as "  # SQL Server's
        "$$ select to_char(x, '9.' || repeat('9', substr(style, 2)::int) || 'EEEE') $$"
    )
    assert_shortest(engine, get_dialect(name), "real")


@on("trino", "spark")
def test_the_engine_gives_the_shortest_spelling_of_its_32_bit_floats(engine):
    d, single = dialect_of(engine), {"trino": "real", "spark": "float"}[engine.name]
    assert re.fullmatch(d.float32, single)
    assert_shortest(engine, d, single)


@on("trino", "spark", "zetasql", "fakesnow")
def test_a_character_is_trimmed_from_the_end_only(engine):
    d = dialect_of(engine)
    assert engine.query(f"select {d.trim_trailing(d.text('0.10200'), '0')} as a").iloc[0, 0] == "0.102"


# ---- Drivers ----


def test_the_snowflake_extra_keeps_to_a_sqlalchemy_that_every_release_of_its_driver_imports():
    """dbt-snowflake holds the driver at 1.x, which fails on SQLAlchemy 2.1 and does not say so."""
    from packaging.requirements import Requirement

    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    wanted = {each.name: each.specifier for each in map(Requirement, project["optional-dependencies"]["snowflake"])}
    assert "2.1.0" not in wanted["sqlalchemy"]
    assert "1.11.1" in wanted["snowflake-sqlalchemy"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import sqlalchemy; sqlalchemy.Gone", "AttributeError: module 'sqlalchemy' has no attribute 'Gone'"),
        ("from sqlalchemy import Gone", "ImportError: cannot import name 'Gone'"),
        ("import absent_helper", "ModuleNotFoundError: No module named 'absent_helper'"),
    ],
    ids=["attribute", "name", "dependency"],
)
@pytest.mark.parametrize(("start", "module"), [("snowflake+faulty", "faulty"), ("mssql+pymssql", "pymssql")])
def test_a_driver_that_fails_to_import_is_blamed_and_not_the_url(tmp_path, monkeypatch, start, module, source, cause):
    (tmp_path / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sa.dialects.registry.impls, "snowflake.faulty", lambda: __import__("faulty"))
    with pytest.raises(sqlenc.DatabaseError) as raised:
        sqlenc.Encoder(SPEC, f"{start}://me@127.0.0.1:{free_port()}/db")
    assert f"is installed, but importing {module} fails with {cause}" in str(raised.value)
    assert f"sqlenc[{start.partition('+')[0]}]" in str(raised.value)
    assert "URL" not in str(raised.value)
