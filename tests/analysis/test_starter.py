"""`sqlenc init` prints a spec that suits the data and runs as it is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sqlenc
from sqlenc.analysis.starter import starter_spec

FLIGHTS = Path(__file__).parents[2] / "examples" / "flights" / "flights.csv"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def orders():
    random, size = np.random.default_rng(0), 600
    return pd.DataFrame(
        {
            "order_id": random.permutation(size) * 7,
            "colour": random.choice(["red", "green", "blue"], size),
            "city": random.choice([f"city {n}" for n in range(30)], size),
            "storeId": random.integers(0, 150, size),
            "item_count": random.integers(0, 30, size),
            "price": random.random(size),
            "shop": "the only one",
            "token": [f"t{n}" for n in range(size)],
            "note": [f"a note of some length, number {n % 300}" for n in range(size)],
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, size), "D"),
            "y": random.integers(0, 2, size),
        }
    )


def load(text):
    Path("spec.yml").write_text(text, encoding="utf-8")
    return sqlenc.Spec.load("spec.yml")


def chosen(spec):
    return {each.type: [name for (name,) in each.columns] for each in spec.encoders}


SUITED = {"one_hot": ["colour"], "target": ["city", "storeId"], "count": ["storeId"]}


@pytest.mark.parametrize("source", ["frame", "orders.csv", "orders.parquet"])
def test_columns_get_the_encoder_that_suits_them(orders, source):
    orders.to_csv("orders.csv", index=False)
    orders.to_parquet("orders.parquet")
    source = orders if source == "frame" else source
    text = starter_spec(source, target="Y", db="unused.duckdb")
    spec = load(text)
    assert (spec.id, spec.target.column, spec.target.task, chosen(spec)) == ("order_id", "y", "binary", SUITED)
    assert "#   time: placed\n" in text and "WARNING" not in text
    assert "free text:\n#     note\n" in text and "nothing to learn:\n#     token\n" in text
    assert len(sqlenc.Encoder(spec).fit_transform(source)) == 600
    assert not Path("unused.duckdb").exists()


def test_a_table_is_profiled_in_its_database(engine, orders):
    table = engine.put(orders.assign(paid=orders.y == 1, score=orders.y + orders.price / 2, empty=np.nan))
    text = starter_spec(table, target="y", db=engine.db)
    spec = load(text)
    assert (spec.id, chosen(spec)) == ("order_id", SUITED)
    assert "beforehand:\n#     paid, score\n" in text and "#   time: placed\n" in text
    assert engine.tables() == [table]
    assert sqlenc.Encoder(spec, engine.db).fit_transform(table, "encoded") == 600


@pytest.mark.parametrize("target", ["price", "colour", None])
def test_a_table_without_a_key_gets_a_spec_that_runs_and_cannot_leak(engine, orders, target):
    table = engine.put(orders[["colour", "city", "price"]])
    text = starter_spec(table, target=target, db=engine.db)
    assert "folds need a key" in text and not load(text).supervised
    assert sqlenc.Encoder(load(text), engine.db).fit_transform(table, "encoded") == 600


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
def test_time_orders_a_table_without_a_key(engine, orders):
    table = engine.put(orders[["city", "placed", "y"]])
    spec = load(starter_spec(table, target="y", db=engine.db))
    assert (spec.training.scheme, spec.training.time) == ("expanding", "placed")
    assert sqlenc.Encoder(spec, engine.db).fit_transform(table, "encoded") == 600


def test_codes_are_told_from_measures_by_the_data(engine):
    random, size = np.random.default_rng(1), 3000
    counts = {"p": 80, "q": 6, "curve": 200, "store_id": 90, "steps": 8, "idle": 50, "zip": 50}
    rows = pd.DataFrame({name: random.integers(0, count, size) for name, count in counts.items()})
    codes = random.normal(size=80)[rows.p] + np.array([1, -1, 0, 1, -1, 1])[rows.q]
    measures = np.sin(rows.curve / 40) + rows.store_id / 30 + rows.steps / 3
    table = engine.put(rows.assign(id=range(size), y=codes + measures + random.normal(size=size)))
    spec = load(starter_spec(table, target="y", db=engine.db))
    assert chosen(spec) == {"one_hot": ["q"], "target": ["p", "zip"]}
    assert spec.keep == ("q", "curve", "store_id", "steps", "idle", "id", "y")
    assert engine.tables() == [table]


def test_a_measure_that_happens_to_be_unique_is_no_id():
    assert load(starter_spec(pd.DataFrame({"salary": [310, 4200, 950, 77], "c": list("abab")}))).id is None


def test_the_row_names_of_r_are_an_id_even_in_a_sample():
    assert load(starter_spec(pd.DataFrame({"rownames": [310, 4200, 950, 77], "c": list("abab")}))).ids == ("rownames",)


def test_without_a_target_no_encoder_needs_one(orders):
    spec = load(starter_spec(orders))
    assert (spec.target, chosen(spec)) == (None, {"one_hot": ["colour"], "count": ["city", "storeId"]})


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        (["0", "1", "NA"], None, ("binary", 1)),
        (["1", "1", "2"], None, ("binary", 2)),
        (["Yes", "Yes", "No"], None, ("binary", "Yes")),
        (["True", "True", "False"], None, ("binary", "true")),
        (["stay", "stay", "churn"], None, ("binary", "churn")),
        (["stay", "stay", "churn"], "stay", ("binary", "stay")),
        (["1", "2", "3"], "2", ("binary", 2)),
        (["a", "b", "null"], "null", ("binary", "null")),
        (["a", "b", "c"], None, ("multiclass", None)),
        (["1.5", "2", "7", "NA"], None, ("regression", None)),
    ],
)
def test_the_task_is_settled(values, positive, expected):
    pd.DataFrame({"c": [f"c{n % 11}" for n in range(120)], "y": (values * 60)[:120]}).to_csv("rows.csv", index=False)
    spec = load(starter_spec("rows.csv", target="y", positive=positive))
    assert (spec.target.task, spec.target.positive) == expected
    assert sqlenc.Encoder(spec).fit_transform("rows.csv", "out.csv") == 120


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("y", lambda rows: rows.y.map({0: "kept", 1: "returned"})),
        ("y", lambda rows: rows.placed.where(rows.y == 1)),
        ("price", lambda rows: rows.price * 1.2 + 5),
        ("colour", lambda rows: rows.colour.str.upper()),
    ],
)
def test_a_column_that_restates_the_label_is_pointed_out(orders, caplog, target, leak):
    text = starter_spec(orders.assign(later=leak(orders)), target=target)
    assert "beforehand:\n#     later\n" in text and "'later'" in caplog.text
    assert "later" not in load(text).encoded_columns


def test_names_and_values_stay_text():
    names = ["null", "007", "a: b # c", "line\nid: x", "{{ 1 }}", 'it\'s "so"', "été\u2028😀", "[x]", "\\n"]
    rows = pd.DataFrame({name: list("abab") for name in names} | {"no": ["x\nweight: w", "1.10", "1.10", "1.10"]})
    spec = load(starter_spec(rows, target="no", positive="x\nweight: w"))
    assert (spec.encoded_columns, spec.id, spec.weight) == (names, None, None)
    assert (spec.target.column, spec.target.positive) == ("no", "x\nweight: w")


def test_the_suggested_command_carries_the_reading_options():
    Path("rows.csv").write_text("c;y\na;1,5\nb;2\na;3\n")
    text = starter_spec("rows.csv", target="y", reading=sqlenc.Reading(decimal=","))
    assert "sqlenc fit NAME.yml rows.csv --out train.parquet --decimal=,\n" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "color"}, "Did you mean 'colour'"),
        ({"target": "shop"}, "one class only"),
        ({"target": "colour", "positive": "gren"}, "Did you mean 'green'"),
        ({"positive": "red"}, "--target"),
    ],
)
def test_a_bad_request_is_explained(orders, options, message):
    with pytest.raises(sqlenc.SqlencError, match=message):
        starter_spec(orders, **options)


def test_a_source_with_nothing_to_encode_is_explained(orders):
    with pytest.raises(sqlenc.DataError, match="no column that looks like a category"):
        starter_spec(orders[["price", "y"]], target="y")
    with pytest.raises(sqlenc.DataError, match="no rows"):
        starter_spec(orders[:0])


@pytest.mark.parametrize("target", ["late", "origin", "dest"])
def test_the_flights_example_runs_unedited(target):
    spec = load(starter_spec(FLIGHTS, target=target))
    assert {"carrier", "flight", "tailnum"} <= set(spec.encoded_columns)
    assert {"hour", "distance", "date"} <= set(sqlenc.Encoder(spec).fit_transform(pd.read_csv(FLIGHTS)))
    encoder = sqlenc.Encoder(spec)
    assert encoder.fit_transform(FLIGHTS, "train.parquet") == encoder.transform(FLIGHTS, "new.parquet") == 16_000


def test_a_list_of_long_names_is_wrapped(orders):
    names = [f"a_measurement_with_a_long_name_{n}" for n in range(7)]
    text = starter_spec(orders[["colour"]].assign(**dict.fromkeys(names, orders["price"])))
    listed = [line.removeprefix("#     ").split(", ") for line in text.splitlines() if line.startswith("#     ")]
    assert listed == [names[:3], names[3:6], names[6:]]
