"""Every dialect's SQL parses and keeps its vendor's rules, and users can bring a dialect of their own.

Parsing shows syntax, never numbers. `sqlenc check` shows those, on an engine that these tests cannot run.
"""

import functools
import itertools
import typing
from dataclasses import replace

import pandas as pd
import pytest
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify

import reference
import samples
import sqlenc
from engines import DEFAULT
from harness import assert_close
from sqlenc.analysis.survey import survey
from sqlenc.check import check
from sqlenc.compiler.dialects import dialect_names, get_dialect
from sqlenc.compiler.facts import Kind
from sqlenc.compiler.plan import PREVIOUS, SOURCE, Select, ref
from sqlenc.compiling import Compiler
from sqlenc.encoders import TYPES
from sqlenc.engines.base import Table
from sqlenc.io.derived import derive
from sqlenc.io.sources import column_uses, open_source
from sqlenc.model.location import ModelLocation

# SQLGlot has no standard SQL; PostgreSQL runs that dialect below.
PARSERS = {name: name for name in dialect_names() if name != "standard"}
PARSERS |= {"mariadb": "mysql", "mssql": "tsql", "postgresql": "postgres"}
RULED = ["mssql", "redshift"]  # their trees are read again, for rules that no parser knows

TOKENS = {"type": "hash", "columns": ["phrase", "colour"], "tokens": True}
LABELS = {"type": "multi_hot", "columns": ["tags"], "prefix": "common", "min_count": 9, "unseen": "error"}
DERIVE = {
    "town": {"from": "shop", "clean": ["trim", "spaces", "lower"]},
    "month": {"from": "moment", "part": "month", "zone": "Asia/Tokyo"},
    "band": {"from": "offset", "bins": [0, 2.5]},
}
AGGREGATE = {"type": "aggregate", "columns": ["town"], "of": ["size"], "stats": ["std", "max", "distinct"]}
TIMED = [{"type": "recency", "columns": ["band"]}, {"type": "count", "columns": ["month"], "half_life": "2d"}]
POOLED = {"type": "woe", "columns": ["band"], "monotonic": "auto"}
SPECS = [
    samples.spec("window", "binary", None, [AGGREGATE, *TIMED]) | {"derive": DERIVE, "history": "30d"},
    samples.spec("kfold", "binary", None, [AGGREGATE, POOLED]) | {"derive": DERIVE, "id": ["id", "uid"]},
    *(samples.spec(scheme, "binary", samples.WEIGHTS[i % 4]) for i, scheme in enumerate(samples.SCHEMES)),
    *(
        samples.spec(scheme, "regression", "copies", samples.refitted_encoders("regression")[1:])
        for scheme, training in samples.SCHEMES.items()
        if samples.sees_whole_sets(training)
    ),
    samples.spec({"scheme": "kfold", "stratify": True}, "multiclass", None, samples.summed_encoders("multiclass")[3:5])
    | {"id": "uid"},
    {"id": "id", "encoders": [*samples.code_encoders(), LABELS, TOKENS | {"layout": "wide", "prefix": "words"}]},
    {"id": "id", "encoders": [TOKENS | {"layout": "sparse"}]},
]
AWKWARD = 'it\'s a \\\n)\n\n"line" [1] `2` 100% 東京'
CONSTANTS = {
    "text": AWKWARD,
    "boolean": True,
    "integer": -(2**63),
    "float": -1e-300,
    "date": "2024-01-31",
    "timestamp": str(samples.START),
    "zoned": str(samples.START),
    "decimal": "1.50",
}

# From the Amazon Redshift Database Developer Guide, "Reserved words": those that could pass for a name.
REDSHIFT_RESERVED = {
    *("backup", "delta", "explicit", "identity", "language", "new", "off", "offline", "offset", "old", "open"),
    *("parallel", "partition", "percent", "raw", "recover", "restore", "snapshot", "system", "tag", "top", "user"),
}


@functools.cache
def surveyed(place):
    """A spec, the sample as its source, and DuckDB's answers to its survey."""
    spec, answers = sqlenc.Spec.load(SPECS[place]), []
    with ModelLocation(None).workspace(write=False) as work:
        source = open_source(work, samples.sample(), column_uses(spec), whole=True).source
        source = derive(work, spec, source, None, scoring=False)
        survey(spec, source, work.d, lambda sql: answers.append(work.ask(sql)) or answers[-1])
    return spec, replace(source, position=None), answers


def selects(d, place):
    """(name, SELECT) for all that a fit, an update and scoring run. Only what becomes a table has a name."""
    spec, source, answers = surveyed(place)
    source = replace(
        source,
        columns={name if name in source.derived else d.fold(name): kind for name, kind in source.columns.items()},
    )
    asked, replies = [], iter(answers)
    facts = survey(spec, source, d, lambda sql: asked.append(sql) or next(replies))[0]
    yield from ((None, Select.parse(sql)) for sql in asked)
    compiler = Compiler(spec, facts, source, d, keeps_ids=spec.keeps_ids)
    yield from ((None, Select.parse(sql)) for sql in [compiler.derived(ref(SOURCE), training=True)] if sql)
    updates = [replace(compiler, updating=True).fit()] if all(each.additive for each in spec.encoders) else []
    for plan in [compiler.fit("table"), compiler.score(), *updates]:
        yield from ((step.name, step.select) for step in plan.steps)
        yield from ((None, each.select) for each in plan.checks)
        yield from [("output", plan.result)] if plan.result else []


def conversions(d):
    values = d.sql.values
    for kind, fitted in itertools.product(typing.get_args(Kind), repeat=2):
        yield d.sql.survey.tally(ref(SOURCE), values.key(column := values.column("c"), kind, fitted), fitted, 5)
        if lost := values.lost(column, kind, fitted):
            yield d.sql.survey.offenders(ref(SOURCE), lost, column)


def housekeeping(d):
    table, other, transfer = Table(("s",), "t").sql(d), Table(("s",), "u").sql(d), d.sql.transfer
    digits = {"precision": 5, "scale": 2}
    yield d.create_table(table, d.sql.store.manifest([AWKWARD, "{}"]))
    yield d.sql.store.read_manifest(table)
    yield d.create_scratch(table, transfer.converted(other, {"category": "text", "code": "integer"}, d.exact))
    yield d.define_table(table, {kind: transfer.column_type(kind, digits) for kind in CONSTANTS}, False)
    yield transfer.insert(table, [transfer.row([(value, (kind, digits)) for kind, value in CONSTANTS.items()])])
    yield d.drop_table(table)
    # SQLGlot knows few of the SHOW commands and other forms that engines have for this.
    listings = [d.list_tables(("c", "s")), d.list_tables(()), d.list_columns(table, ("s",), "t")]
    yield from (sql for sql in listings if sql.startswith("select"))


@functools.lru_cache(maxsize=len(RULED))
def statements(name):
    """Each distinct statement of a dialect, and its tree."""
    d = get_dialect(name)
    found = [(None, Select.parse(sql)) for sql in conversions(d)]
    found += [each for place in range(len(SPECS)) for each in selects(d, place)]
    texts = list(housekeeping(d))
    for step, select in found:
        sql = select.resolve(lambda table: d.quote(d.fold(table)))
        texts.append(d.create_table(d.quote("t"), sql) if step else sql)
    return {sql: sqlglot.parse_one(sql, read=PARSERS[name]) for sql in dict.fromkeys(texts)}


def nodes(name, *kinds):
    return [node for tree in statements(name).values() for node in tree.find_all(*kinds)]


def test_the_specs_hold_every_encoder_and_scheme():
    assert {encoder["type"] for spec in SPECS for encoder in spec["encoders"]} == set(TYPES)
    assert all(training in [spec.get("training") for spec in SPECS] for training in samples.SCHEMES.values())


@pytest.mark.parametrize("name", sorted(sorted(PARSERS.keys() - set(DEFAULT)), key=RULED.__contains__))
def test_every_statement_parses(name):
    """Of the dialects that the tests do not run. SQLGlot hands back what it does not understand as a Command."""
    assert [sql for sql, tree in statements(name).items() if isinstance(tree, exp.Command)] == []


@pytest.mark.parametrize("name", ["bigquery", "databricks", "mssql", "redshift", "snowflake"])
def test_a_literal_and_a_name_read_back_as_they_were(name):
    d, column = get_dialect(name), 'a "b" [c] d'
    (tree,) = sqlglot.parse_one(f"select {d.text(AWKWARD)} as {d.quote(column)}", read=PARSERS[name]).expressions
    pieces = [node for node in tree.this.walk(bfs=False) if isinstance(node, exp.National) or node.is_string]
    assert ("\n".join(piece.name for piece in pieces), tree.alias) == (AWKWARD, column)


@pytest.mark.parametrize("name", RULED)
def test_no_with_stands_inside_another_query(name):
    assert [each.sql() for each in nodes(name, exp.With) if each.parent.find_ancestor(exp.Query)] == []


@pytest.mark.parametrize("name", RULED)
def test_windows_are_by_columns_and_ordered_sums_have_a_frame(name):
    for window in nodes(name, exp.Window):
        order = window.args["order"].expressions if window.args.get("order") else []
        assert all(each.find(exp.Column) for each in [*order, *window.args["partition_by"]]), window.sql()
        if order and not isinstance(window.this, exp.RowNumber | exp.DenseRank):
            assert window.args["spec"].args["kind"].lower() == "rows", window.sql()


def test_redshift_is_given_no_reserved_word_as_a_name():
    assert {each.name for each in nodes("redshift", exp.Identifier) if not each.quoted} & REDSHIFT_RESERVED == set()


def test_sql_server_is_given_nothing_that_it_forbids():
    assert [
        each.sql() for each in nodes("mssql", exp.Sum, exp.Count, exp.Avg, exp.Group) if each.find(exp.Select)
    ] == []
    orders = [each for each in nodes("mssql", exp.Order) if isinstance(each.parent, exp.Select)]
    assert [each.sql() for each in orders if each.parent.parent] == []
    assert [each.sql() for each in nodes("mssql", exp.Into) if each.parent.parent] == []
    conditions = nodes("mssql", exp.Predicate, exp.Connector, exp.Not)
    places = (exp.Where, exp.Having, exp.Join, exp.Connector, exp.Not)
    for condition in conditions:  # a condition is not a value
        outer = condition
        while isinstance(outer.parent, exp.Paren):
            outer = outer.parent
        assert isinstance(outer.parent, places) or (isinstance(outer.parent, exp.If) and outer.arg_key == "this")
    assert nodes("mssql", exp.Boolean, exp.DPipe) == []


@pytest.mark.parametrize(
    ("table", "statement"),
    [
        (("s",), "exec sys.sp_rename N'[s].[old]', N'it''s [new]'"),
        (("c", "s"), "exec [c].sys.sp_rename N'[c].[s].[old]', N'it''s [new]'"),
    ],
)
def test_sql_server_renames_to_a_bare_name_in_the_tables_own_catalog(table, statement):
    d, new = get_dialect("mssql"), Table(table, "it's [new]")
    assert d.rename(Table(table, "old").sql(d), d.quote(new.name), new.sql(d)) == statement


@pytest.mark.parametrize("place", [2, 4, 9, len(SPECS) - 2, len(SPECS) - 1])
def test_every_column_resolves_under_snowflakes_folding(place):
    """Quoted names keep their case and the others are upper case, so each step must read what an earlier one wrote."""
    d = get_dialect("snowflake")
    tables = {SOURCE: [name.upper() for name in samples.sample().columns]}
    for step, select in selects(d, place):
        read = {name: tables[name.removeprefix(PREVIOUS)] for name in select.refs}
        schema = {d.quote(name): {d.quote(column): "unknown" for column in columns} for name, columns in read.items()}
        tree = qualify(sqlglot.parse_one(select.resolve(d.quote), read="snowflake"), "snowflake", schema=schema)
        tables[step] = tree.named_selects
    assert all(name == name.upper() for name in tables["output"])


def test_snowflake_keeps_the_case_of_a_quoted_table_and_folds_the_rest():
    spec = {"name": "shops", "types": {"SHOP": "text"}, "encoders": [{"type": "count", "columns": ["shop"]}]}
    script = sqlenc.script(spec, dialect="snowflake", table='raw."Daily rows"', schema="features")
    for name in ('"RAW"."Daily rows"', '"FEATURES"."SHOPS_TRAIN"', 'source."SHOP"', '"SHOP_COUNT"'):
        assert name in script


def dialect_file(folder, text):
    (path := folder / "mine.sql").write_text(text)
    return str(path)


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_an_engine_that_folds_to_upper_case(engine, tmp_path):
    upper = dialect_file(tmp_path, "{% set parent = 'sqlite' %}{% macro fold(name) %}{{ name | upper }}{% endmacro %}")
    assert [each for each in check(engine.db, dialect=upper) if not each.passed] == []
    engine.put(pd.DataFrame({"ID": [1, 2, 3], "SHOP": ["a", "a", "b"]}), "CLICKS")
    spec = {"id": "id", "encoders": [{"type": "count", "columns": ["shop"]}]}
    sqlenc.Encoder(spec, engine.db, dialect=upper).fit_transform("clicks", out="encoded")
    assert engine.get("ENCODED").sort_values("ID").to_dict("list") == {"ID": [1, 2, 3], "SHOP_COUNT": [2, 2, 1]}
    assert all(name == name.upper() for name in engine.tables())


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_an_engine_that_lowers_even_quoted_names(engine, tmp_path):
    """As Redshift and Trino do. Taken for text, the numbers would be in another order, and the ids in other folds."""
    lower = dialect_file(
        tmp_path, "{% set parent = 'sqlite' %}{% macro quote(name) %}`{{ name | lower }}`{% endmacro %}"
    )
    encoders = [{"type": "ordinal", "columns": ["Size"]}, {"type": "target", "columns": ["Size"]}]
    frame = samples.sample().rename(columns={"size": "Size", "id": "Id"})
    spec = samples.spec("kfold", "binary", encoders=encoders) | {"id": "Id"}
    expected = reference.train(spec, frame)
    frame.to_parquet(path := tmp_path / "rows.parquet")
    for source in (frame, path):
        assert_close(sqlenc.Encoder(spec, engine.db, dialect=lower).fit_transform(source, overwrite=True), expected)


def test_a_wide_hash_keeps_to_bigquerys_megabyte():
    names = [f"column_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    spec = {"id": "id", "types": {"id": "integer"} | dict.fromkeys(names, "text")}
    spec["encoders"] = [{"type": "hash", "columns": names, "layout": "wide", "buckets": 1024}]
    sizes = [len(statement) for statement in sqlenc.script(spec, dialect="bigquery").split(";\n")]
    assert max(sizes) < 10**6 < sum(sizes)


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_keys_that_end_in_a_bar_give_the_same_answers(engine, tmp_path):
    """Redshift's and SQL Server's way with trailing spaces, on an engine that runs."""
    bars = """
        {% set parent = 'postgresql' %}
        {% macro exact(value) %}({{ value }} || '|') collate "C"{% endmacro %}
        {% macro exact_text(value) %}{{ d.text(value ~ '|') }}{% endmacro %}
        {% macro spelling(key) %}left({{ key }}, -1){% endmacro %}
        {% macro ordered(key) %}{{ d.spelling(key) }} || chr(1){% endmacro %}
        {% macro pieces(separator, cells) %}
        select cell, unnest(string_to_array({{ d.spelling('cell') }}, {{ d.text(separator) }})) as piece
        from {{ cells }}
        {% endmacro %}
    """
    dialect, frame = dialect_file(tmp_path, bars), samples.sample()
    assert [each for each in check(engine.db, dialect=dialect) if not each.passed] == []
    encoders = [{"type": "target", "columns": ["shop"]}, TOKENS | {"layout": "wide"}]
    spec = samples.spec("kfold", "multiclass", encoders=encoders) | {"id": "uid"}
    encoded = sqlenc.Encoder(spec, engine.db, dialect=dialect).fit_transform(frame)
    assert_close(encoded.drop(columns="uid"), reference.train(spec, frame).drop(columns="uid"))


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_standard_sql_runs_and_a_file_adds_what_it_lacks(engine, tmp_path):
    md5 = "{% macro md5_60(value) %}('x' || left(md5({{ value }}), 15))::bit(60)::bigint{% endmacro %}"
    frame, spec = samples.sample(), samples.spec("kfold", "binary", encoders=[{"type": "target", "columns": ["shop"]}])
    hashing = spec | {"encoders": [{"type": "hash", "columns": ["shop"]}]}
    for each, dialect in [(spec, "standard"), (hashing, dialect_file(tmp_path, md5))]:
        encoded = sqlenc.Encoder(each, engine.db, dialect=dialect).fit_transform(frame, overwrite=True)
        assert_close(encoded, reference.train(each, frame))


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
@pytest.mark.parametrize(
    ("spec", "lack"),
    [
        ({"encoders": [{"type": "hash", "columns": ["shop"]}]}, "no MD5"),
        ({"encoders": [{"type": "multi_hot", "columns": ["tags"]}]}, "cannot split"),
        ({"encoders": [{"type": "count", "columns": ["moment"]}]}, "timestamp as a category"),
        (samples.spec("window", "binary", encoders=[{"type": "target", "columns": ["shop"]}]), "cannot measure dates"),
    ],
)
def test_standard_sql_refuses_what_it_cannot_do_and_leaves_nothing(engine, spec, lack):
    source = engine.put(samples.sample())
    with pytest.raises(sqlenc.SpecError, match=f"standard dialect.*{lack}"):
        sqlenc.Encoder(spec, engine.db, dialect="standard").fit_transform(source, out="encoded")
    assert engine.tables() == [source]


@pytest.mark.parametrize(
    ("text", "message"),
    [("{% set parent = 'postgress' %}", "Did you mean 'postgresql'"), ("\n{% macro ln(value) %}", r"mine.sql, line 2")],
)
def test_a_faulty_dialect_file_is_explained(tmp_path, text, message):
    with pytest.raises(sqlenc.SpecError, match=message):
        get_dialect(dialect_file(tmp_path, text))
