"""One value is one category, however it is stored, and a known value is never quietly taken for an unseen one."""

import datetime
import itertools
import random
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import sqlenc
from harness import Fitted, assert_close
from sqlenc.cli import commands
from sqlenc.sklearn import SqlEncoder

COUNT = {"id": "id", "keep": "none", "encoders": [{"type": "count", "columns": ["c"]}]}
MEAN = {"name": "m", "target": "y", "encoders": [{"type": "target", "columns": ["c"]}]}


def table(values):
    return pa.table({"id": range(len(values)), "c": values})


def counts(encoder, source, **options):
    scored = encoder.transform(source, **options)
    scored = scored if isinstance(scored, pd.DataFrame) else scored.to_pandas()
    return list(scored.sort_values("id")["c_count"])


def families(rng):
    """Three values of each family, as each of the types that can hold them."""
    whole = rng.sample(range(-999, 10**6), 3)
    cents = [Decimal(each) / 100 for each in rng.sample(range(1, 10**6, 2), 3)]
    long = [rng.randrange(10**18, 9 * 10**18)]
    long += [long[0] + 1, long[0] + 2]
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(each) for each in rng.sample(range(999), 3)]
    midnights = [datetime.datetime.combine(day, datetime.time()) for day in days]
    return {
        "whole": [
            *(pa.array(whole, kind) for kind in (pa.int32(), pa.int64(), pa.float32(), pa.float64())),
            pa.array(map(Decimal, whole), pa.decimal128(12, 2)),
            pa.array(map(str, whole)),
            pa.array(f"{each}.0" for each in whole),
        ],
        "cents": [
            *(pa.array(map(float, cents), kind) for kind in (pa.float32(), pa.float64())),
            *(pa.array(cents, pa.decimal128(*digits)) for digits in ((9, 2), (30, 9))),
            pa.array(map(str, cents)),
        ],
        "long": [
            *(pa.array(long, kind) for kind in (pa.int64(), pa.uint64())),
            *(pa.array(map(Decimal, long), pa.decimal128(*digits)) for digits in ((19, 0), (24, 2))),
            pa.array(map(str, long)),
        ],
        "days": [
            pa.array(days),
            *(pa.array(midnights, pa.timestamp(*unit)) for unit in (("ns",), ("us", "UTC"))),
            pa.array(map(str, days)),
        ],
        "truth": [pa.array(each) for each in ([True, False, None], [1, 0, None], ["True", "False", None])],
    }


def as_source(kind, values, engine, folder):
    rows, name = table(values), engine.new_name()
    if kind == "parquet":
        pq.write_table(rows, folder / f"{name}.parquet")
    elif kind == "csv":
        rows.to_pandas(types_mapper=None if pa.types.is_floating(values.type) else pd.ArrowDtype).to_csv(
            folder / f"{name}.csv", index=False
        )
    elif kind == "table":
        return engine.put(rows.to_pandas(types_mapper=pd.ArrowDtype))
    else:
        return {"arrow": rows, "polars": pl.from_arrow(rows), "pandas": rows.to_pandas()}[kind]
    return folder / f"{name}.{kind}"


@pytest.mark.parametrize("family", families(random.Random(0)))
def test_a_value_is_the_same_category_from_any_source_or_is_refused(engine, tmp_path, family):
    """The three values occur once, twice and three times, so their counts tell whether any were merged or missed."""
    rng = random.Random(f"{family} {engine.name}")
    types, outcomes = families(rng)[family], []

    def source(values):
        exact = not (pa.types.is_float32(values.type) or pa.types.is_uint64(values.type))
        exact &= not (engine.name == "sqlite" and pa.types.is_decimal(values.type))  # which it stores as doubles
        kind = rng.choice(["pandas", "polars", "arrow", "parquet", "csv", *["table"] * 2 * exact])
        return as_source(kind, values, engine, tmp_path)

    for fitted in types:
        training = source(fitted.take([0, 1, 1, 2, 2, 2]))
        encoder = sqlenc.Encoder(COUNT, engine.db).fit(training, overwrite=True)
        if str(training).endswith(".csv") and str(fitted[0]).endswith(".00"):
            fitted = fitted.cast(pa.string())  # in a file, a category that ends in .00 is text
        for scored in types:
            try:
                outcomes.append(counts(encoder, source(scored)))
            except sqlenc.DataError as error:
                assert ("'c'" in str(error) and not fitted.equals(scored)) or "convert" in str(error)
            else:
                assert outcomes[-1] == [1, 2, 3], (fitted.type, scored.type)
    assert len(outcomes) > 0.6 * len(types) ** 2


@pytest.mark.parametrize(("fitted", "scored"), list(itertools.permutations(["float32", "float64"])))
def test_a_32_bit_fraction_matches_the_64_bit_one(engine, fitted, scored):
    rows = pd.DataFrame({"id": [1, 2, 3, 4], "c": [13.99, 13.99, 0.1, 1234567.5]})
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(rows.astype({"c": fitted}))
    assert counts(encoder, rows.astype({"c": scored})) == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("engine", "declared"),
    [("duckdb", "float"), ("postgresql", "real"), ("mariadb", "float"), ("mysql", "float"), ("clickhouse", "Float32")],
    indirect=["engine"],
)
def test_a_32_bit_column_of_a_table(engine, declared):
    rows = pd.DataFrame({"id": [1, 2, 3, 4, 5], "c": [13.99, 13.99, 0.0, 1234567.0, 0.00012345678]})
    options = "engine = Memory" * (engine.name == "clickhouse")
    engine.query(f"create table narrow (id integer, c {declared}) {options}")
    engine.query(f"insert into narrow select id, c from {engine.put(rows)}")
    assert counts(sqlenc.Encoder(COUNT, engine.db).fit("narrow"), rows) == [2, 2, 1, 1, 1]


@pytest.mark.parametrize("fraction", ["00", "25"])
def test_long_decimals_stay_apart(engine, fraction):
    values = [Decimal(f"123456789012345678{last}.{fraction}") for last in (1, 2, 2, 3, 3, 3)]
    rows = pd.DataFrame({"id": range(6), "c": values})
    for source in [rows, *[engine.put(rows)] * (engine.name != "sqlite")]:
        assert counts(sqlenc.Encoder(COUNT, engine.db).fit(source, overwrite=True), source) == [1, 2, 2, 3, 3, 3]


@pytest.mark.parametrize(
    ("engine", "declared", "first"),
    [
        ("duckdb", "uhugeint", 2**127),
        ("clickhouse", "Decimal(18, 2)", 10**15),
        ("clickhouse", "Decimal(18, 2)", 1),
        ("postgresql", "numeric(20, 0)", 2**63 - 2),
    ],
    indirect=["engine"],
)
def test_numbers_whose_type_cannot_be_compared_with_64_bits(engine, declared, first):
    engine.query(f"create table wide (id integer, c {declared}) {'engine = Memory' * (engine.name == 'clickhouse')}")
    engine.query(f"insert into wide values (1, '{first}'), (2, '{first + 1}'), (3, '{first + 1}')")
    assert counts(sqlenc.Encoder(COUNT, engine.db).fit("wide"), "wide") == [1, 2, 2]


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_a_numeric_without_a_precision(engine):
    engine.query("create table t as select id, 1234567890123456780::numeric + id as c from generate_series(1, 3) id")
    encoder = sqlenc.Encoder(COUNT, engine.db).fit("t")
    assert counts(encoder, "t") == [1, 1, 1]
    assert counts(encoder, table([1234567890123456781, 1234567890123456784])) == [1, 0]


LEVELS = ["low", "medium", "high"]
ORDERED = {
    "keep": "none",
    "id": "id",
    "encoders": [{"type": kind, "columns": ["c"]} for kind in ("ordinal", "rank_hot")],
}


@pytest.mark.parametrize("kind", ["pandas", "polars", "parquet", "numbers"])
def test_a_declared_order_is_kept(engine, tmp_path, kind):
    levels = [30, 10, 20] if kind == "numbers" else LEVELS
    rows = pd.DataFrame({"id": [0, 1, 2], "c": pd.Categorical(levels, levels, ordered=True)})
    rows.to_parquet(path := tmp_path / "rows.parquet")
    enum = pl.DataFrame({"id": [0, 1, 2], "c": pl.Series(LEVELS, dtype=pl.Enum(LEVELS))})
    encoder = sqlenc.Encoder(ORDERED, engine.db).fit({"polars": enum, "parquet": path}.get(kind, rows))
    scored = encoder.transform(pd.DataFrame({"c": levels}))
    assert_close(scored, [[0, 1, 0, 0], [1, 1, 1, 0], [2, 1, 1, 1]])


@pytest.mark.parametrize("engine", ["duckdb", "postgresql", "mariadb", "clickhouse"], indirect=True)
def test_an_enum_keeps_its_order(engine):
    declared = "enum('low', 'medium', 'high')"
    if engine.name == "postgresql":
        engine.query(f"create type level as {declared}")
        declared = "level"
    engine.query(f"create table t (id integer, c {declared}) {'engine = Memory' * (engine.name == 'clickhouse')}")
    engine.query("insert into t values (0, 'low'), (1, 'medium'), (2, 'high')")
    assert list(sqlenc.Encoder(ORDERED, engine.db).fit_transform("t").sort_values("id")["c_ordinal"]) == [0, 1, 2]


@pytest.mark.parametrize("true, false", [("True", "False"), ("TRUE", "FALSE"), ("true", "false")])
def test_booleans_match_the_words_that_training_had(engine, true, false):
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(table([true, true, false, "maybe"]))
    assert counts(encoder, table([True, False])) == [2, 1]
    encoder.update(pa.table({"id": [7], "c": [True]}))
    assert counts(encoder, table([true, false])) == [3, 1]


@pytest.mark.parametrize("lines", [["13.0", "75.0"], ["13.0", "2A"]], ids=str)
def test_whole_numbers_that_a_csv_file_pads_match_text(engine, tmp_path, lines):
    (path := tmp_path / "new.csv").write_text("id,c\n" + "".join(f"{at},{line}\n" for at, line in enumerate(lines)))
    assert counts(sqlenc.Encoder(COUNT, engine.db).fit(table(["13", "13", "75", "2A"])), path) == [2, 1]
    both = sqlenc.Encoder(COUNT | {"name": "both"}, engine.db).fit(table(["13", "13", "13.0", "75.0", "2A"]))
    assert counts(both, path) == [1, 1]


@pytest.mark.parametrize("value", ["red", 7, 1.5, True, datetime.datetime(2024, 1, 31, 9)], ids=repr)
@pytest.mark.parametrize("gap", [np.nan, None])
def test_any_value_is_unseen_in_a_column_that_was_empty(engine, gap, value):
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(pd.DataFrame({"id": [1, 2], "c": [gap, gap]}))
    assert counts(encoder, table([value, None])) == [0, 2]


def test_a_column_that_was_empty_can_be_hashed_and_filled_later():
    spec = COUNT | {"encoders": [*COUNT["encoders"], {"type": "hash", "columns": ["c"]}]}
    encoder = sqlenc.Encoder(spec).fit(pd.DataFrame({"id": [1, 2], "c": np.nan}))
    encoder.update(pd.DataFrame({"id": [3], "c": ["red"]}))
    assert counts(encoder, table(["red", None, "blue"])) == [1, 2, 0]


@pytest.mark.parametrize("fitted", ["2024-01-31", datetime.date(2024, 1, 31), "31/01/2024"], ids=repr)
def test_a_date_format_applies_to_categories(engine, tmp_path, fitted):
    (path := tmp_path / "new.csv").write_text("id,c\n1,31/01/2024\n2,01/02/2024\n")
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(table([fitted]))
    assert counts(encoder, path, reading=sqlenc.Reading(date_format="%d/%m/%Y")) == [1, 0]


@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        ("01234", "1234"),
        ("01234", 1234),
        ("1234", "01234"),
        ("True", "TRUE"),
        ("1.50", "1.5"),
        ("1.50", 1.5),
        ("Zürich", unicodedata.normalize("NFD", "Zürich")),
        (unicodedata.normalize("NFD", "Åre"), "Åre"),
        ("ÖREBRO", "Örebro"),
        ("a", "a "),
        ("McDonald ", "MCDONALD"),
    ],
    ids=ascii,
)
def test_a_column_that_is_unseen_only_by_its_spelling_is_refused(engine, fitted, scored):
    encoder = sqlenc.Encoder(COUNT, engine.db).fit(table([fitted, "other"]))
    with pytest.raises(sqlenc.DataError, match="'c'") as raised:
        encoder.transform(table([scored] * 3))
    for value in (fitted, scored):
        assert str(value) in str(raised.value) or ascii(value) in str(raised.value)


def test_a_misspelled_column_of_a_cross_is_refused_but_a_few_odd_rows_are_not(engine):
    spec = {"id": "id", "encoders": [{"type": "count", "columns": [["c", "d"]], "prefix": "c"}]}
    model = Fitted(engine, spec, pd.DataFrame({"c": list("aab"), "d": list("xyx")}))
    with pytest.raises(sqlenc.DataError, match=r"'d'.*'X' where training had 'x'"):
        model.score(pd.DataFrame({"c": list("ab"), "d": "X"}))
    assert_close(model.score(pd.DataFrame({"c": list("aba"), "d": list("xxY")}))["c_count"], [1, 1, 0])


def labelled(seed, names="abcdefgh", rows=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"c": rng.choice(list(names), rows), "y": rng.integers(0, 2, rows)})


def test_far_more_unseen_values_than_expected_draw_a_warning(engine, caplog):
    model = Fitted(engine, MEAN, labelled(0))
    model.score(labelled(1))
    assert caplog.messages == []
    model.score(labelled(1).assign(c=list("ax") * 100))
    assert len(caplog.messages) == 1
    assert "50% of column 'c' is unseen" in caplog.text


def test_a_column_of_nearly_unique_values_is_expected_to_be_unseen(caplog):
    encoder = sqlenc.Encoder(MEAN).fit(labelled(0, range(5000)))
    caplog.clear()
    encoder.transform(labelled(1, range(5000)))
    assert caplog.messages == []


def test_unseen_values_are_found_anywhere_in_a_large_frame(caplog):
    new = pd.DataFrame({"c": ["a"] * 300_000 + ["x"] * 100_000})
    sqlenc.Encoder(MEAN).fit(labelled(0)).transform(new)
    assert "25% of column 'c' is unseen" in caplog.text


def test_the_warning_reaches_the_command_line_and_scikit_learn(tmp_path, caplog):
    rows, new = labelled(0), labelled(1, "xy")
    SqlEncoder().fit(rows[["c"]], rows["y"]).transform(new[["c"]])
    assert "100% of column 'c' is unseen" in caplog.text
    sqlenc.Encoder(MEAN, db := tmp_path / "m.duckdb").fit(rows)
    new.to_csv(path := tmp_path / "new.csv", index=False)
    result = CliRunner().invoke(commands, ["transform", "m", str(path), "--out", "-", "--db", str(db)])
    assert (result.exit_code, "100% of column 'c' is unseen" in result.stderr) == (0, True)


def test_scoring_the_training_rows_draws_a_warning(engine, caplog):
    model = Fitted(engine, MEAN, labelled(0))
    model.score(labelled(0).sample(frac=1, random_state=0).drop(columns="y"))
    assert "use fit_transform" in caplog.text


@pytest.mark.parametrize(("known", "text"), [(7, "9" * 19), (datetime.date(2024, 2, 3), "2024-02-30")])
def test_text_that_only_looks_like_a_value_is_refused(known, text):
    with pytest.raises(sqlenc.DataError, match=f"do not convert exactly in 1 row \\('{text}'"):
        sqlenc.Encoder(COUNT).fit(table([known])).transform(table([text]))
