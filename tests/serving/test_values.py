"""A request's values are read as `transform` reads a column, or are refused."""

import datetime
import decimal
import functools
import uuid

import numpy as np
import pandas as pd
import pytest

import sqlenc
from harness import Fitted, assert_close
from serving import as_json

DAY, NOON = datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 12, 0, 0, 250000)
MIDNIGHT, ID = datetime.datetime(2024, 1, 31), uuid.UUID(int=7)
TRAINED = {
    "text": ["7", "1", "-3", "a", "True", "false", "2024-01-31", "", "12.5", str(ID)],
    "padded": ["007", "1.0", "2024-01-31 00:00:00"],
    "bits": ["0", "1"],
    "words": ["TRUE", "FALSE"],
    "integer": pd.array([7, 1, 0, -3, 2**53 + 1], "Int64"),
    "float": [7, 1, 12.5, 13.99, -0.0, np.inf],
    "boolean": pd.array([True, False], "boolean"),
    "date": [DAY],
    "timestamp": [NOON, MIDNIGHT],
    "nothing": pd.array([None], "Float64"),
}
VALUES = [
    *(None, np.nan, pd.NA, pd.NaT, True, False, np.True_, 7, 1, -3, 2**53 + 1, 2**70, np.int16(7)),
    *(7.0, 12.5, -0.0, np.inf, 1e300, np.float32(13.99), decimal.Decimal("7.00"), decimal.Decimal("12.50"), ID),
    *("7", "7.0", "007", " 7", "1", "12.5", "1.25e1", "nan", "", "a", "TRUE", "false", "9" * 19, "\u0667", "\ud800"),
    *(DAY, NOON, MIDNIGHT, pd.Timestamp("2024-01-31 13:00:00.25+01:00"), np.datetime64(NOON)),
    *("2024-01-31", "2024-01-31T12:00:00.25", "2024-02-30", "31/01/2024"),
]


@functools.cache
def fitted(kind):
    """Each value, and NULL, has a count of its own."""
    values = pd.Series(TRAINED[kind])
    values = values.reindex(range(len(values) + 1))
    frame = pd.DataFrame({"c": values.repeat(values.index + 1)})
    encoder = sqlenc.Encoder({"encoders": [{"type": "count", "columns": "c"}]}).fit(frame)
    return encoder, encoder.scorer()


def attempt(call, *arguments):
    try:
        return call(*arguments)["c_count"]
    except (sqlenc.DataError, sqlenc.DatabaseError) as error:
        return "misspelled" if "spell" in str(error) else "refused"


@pytest.mark.parametrize("kind", TRAINED)
def test_a_value_of_any_type_gets_what_transform_gives_it(kind):
    encoder, score = fitted(kind)
    for value in (each for each in VALUES if not (kind in ("text", "bits") and repr(each) == "'7.0'")):
        frame = pd.DataFrame({"c": pd.Series([value], dtype=getattr(value, "dtype", object))})
        found, expected = attempt(score, {"c": value}), attempt(lambda rows: encoder.transform(rows).iloc[0], frame)
        if isinstance(found, str):
            assert isinstance(expected, str) or expected == 0, value  # it refuses no value that the model knows
        elif isinstance(expected, str):
            # One row cannot show that most of a column is misspelled, so it is unseen, as it is among other rows.
            assert found == 0, value
            assert (expected == "misspelled" and (isinstance(value, str) or value == 0)) or kind == "nothing", value
        else:
            assert found == expected, value


@pytest.mark.parametrize(
    "text", ["2024-01-31T12:00:00.25Z", "2024-01-31T13:30:00.250000999+01:30", "2024-01-31 07:00:00.25-05"]
)
def test_a_time_with_a_zone_is_that_instant(text):
    assert fitted("timestamp")[1]({"c": text}) == {"c_count": 1}


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        ("integer", {"c": 7.5}, "'c' is 7.5. Give a whole number"),
        ("integer", {"c": 10**5000}, "'c' is too large. Give a whole number"),
        ("text", {"c": ["a"]}, r"'c' is \['a'\]. Give text"),
        ("text", {"c": b"a"}, "Give text"),
        ("padded", {"c": 7}, "'c' is 7. Training spelled such values in a way of its own. Give it as text"),
        ("date", {"c": "2024-01-31T09:00:00"}, "Give a date such as"),
        ("text", {"cc": "a"}, r"has no 'c'. Give it, as None \(null\) if its value is missing. Did you mean 'cc'"),
        ("text", ["a"], "one row as a dict, not a list"),
        ("text", pd.DataFrame({"c": ["a"]}), "For many rows, use `transform`"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_error_says_what_to_give(kind, row, message):
    with pytest.raises(sqlenc.DataError, match=message) as caught:
        fitted(kind)[1](row)
    assert caught.value.__context__ is None or caught.value.__suppress_context__


def test_a_key_is_found_in_any_case_and_others_are_ignored():
    assert fitted("text")[1]({"C": "a", "other": object(), 3: 4}) == {"c_count": 4}


def scorer_of(derive, frame, **encoder):
    spec = {"derive": derive, "encoders": [{"type": "count", "columns": list(derive)} | encoder]}
    return sqlenc.Encoder(spec).fit(pd.DataFrame(frame)).scorer()


def test_what_is_derived_follows_the_rules_too():
    derive = {"trimmed": {"from": "n", "clean": "trim"}, "band": {"from": "trimmed", "bins": [5]}}
    score = scorer_of(derive, {"n": [" 1", "1 ", "9"]})
    assert score({"n": " 2"}) == {"trimmed_count": 0, "band_count": 2}
    with pytest.raises(sqlenc.DataError, match=r"'n' is 'two'. The column 'trimmed' is binned into 'band', but has no"):
        score({"n": "two"})
    with pytest.raises(sqlenc.DataError, match=r"cannot clean or split text that holds U\+0000"):
        score({"n": "1\0"})


def test_a_bare_date_has_no_hour_in_a_zone():
    score = scorer_of({"hour": {"from": "at", "part": "hour", "zone": "Asia/Tokyo"}}, {"at": [NOON]})
    assert score({"at": "2025-06-01T21:59:00+09:00"}) == {"hour_count": 1}
    with pytest.raises(sqlenc.DataError, match="a date is not enough"):
        score({"at": "2024-01-31"})


def test_a_key_may_be_read_in_two_ways():
    derive = {"hour": {"from": "at", "part": "hour"}}
    score = scorer_of(derive, {"at": ["2024-01-31 12:00:00", "2024-01-30 12:30:00"]}, columns=["hour", "at"])
    assert score({"at": "2024-01-31 12:00:00"}) == {"hour_count": 2, "at_count": 1}
    assert score({"at": "2024-01-31T13:00:00+01:00"}) == {"hour_count": 2, "at_count": 0}


def test_the_caller_gives_what_sqlite_would_work_out_differently():
    derive = {"half": {"sql": "n / 2"}, "domain": {"sql": "split_part(email, '@', 2)"}}
    derive["plain"] = {"from": "domain", "clean": "lower"}
    score = scorer_of(derive, {"n": [3, 3, 2], "email": ["a@X.org", "b@x.org", "c@y.org"]})
    assert score.inputs == {"half": "float", "domain": "text"}
    assert score({"half": 1.5, "domain": "X.org"}) == {"half_count": 2, "domain_count": 1, "plain_count": 2}
    with pytest.raises(sqlenc.DataError, match="has no 'half'"):
        score({"n": 3, "email": "a@X.org"})


def test_lists_and_fractions_are_not_hashed_or_split():
    encoders = [{"type": "multi_hot", "columns": "tags"}, {"type": "hash", "columns": "x"}]
    spec = {"types": {"x": "float"}, "encoders": encoders}
    score = sqlenc.Encoder(spec).fit(pd.DataFrame({"tags": ["a,b"], "x": [1.0]})).scorer()
    with pytest.raises(sqlenc.DataError, match="holds lists, not delimited text"):
        score({"tags": '["a", "b"]', "x": 1})
    with pytest.raises(sqlenc.DataError, match=r"'x' is 1.5. The column 'x' is hashed, but has numbers that are not"):
        score({"tags": "a", "x": 1.5})


def test_padded_text_is_read_as_in_a_text_file(tmp_path):
    (path := tmp_path / "rows.csv").write_text("c\n7.0\n12.5\n")
    encoder, score = fitted("text")
    assert [score({"c": each})["c_count"] for each in ("7.0", "12.5")] == [1, 9]
    assert encoder.transform(path)["c_count"].tolist() == [1, 9]


def test_padding_is_found_among_other_values():
    frame = pd.DataFrame({"n": [1, 1, 2], "a": ["7", "7", "8"], "b": ["5", "6", "6"], "v": ["1.0", "1", "1"]})
    score = sqlenc.Encoder({"encoders": [{"type": "count", "columns": list(frame)}]}).fit(frame).scorer()
    for a, b in [("7", "6"), ("7.0", "6"), ("7", "6.0")]:
        assert list(score({"n": 1, "a": a, "b": b, "v": "1.0"}).values()) == [2, 2, 2, 1]


PORTABLE = [
    "x > 0.002877",
    '"n" between -1 and 2 AND not (x is null or n in (2, 7))',
    "town <> 'O''Hare' and town not in ('paris', 'É and x > 1')",
    "case when x >= 3 then 'high' when n is not null then case when n != 1 then 'it''s' end else 'low' end",
    "case when town is null then -1 when hour < 12 then 1 else null end",
    "substr(town, 2, 2)",
]
OTHERS = [
    "n / 2",
    "n + 1 > 2",
    "x > n",
    "upper(town)",
    "town < 'b'",
    "town like 'P%'",
    "moment = '2024-01-31 12:00:00'",
]


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgresql"], indirect=True)
def test_sql_is_run_only_where_sqlite_gives_the_same(engine):
    rows = {"x": [0.002877, 3, None, -1.5], "n": [1, 2, 7, None], "town": ["Paris", "paris", "Élan", None]}
    frame = pd.DataFrame(rows).astype({"n": "Int64"}).assign(moment=[NOON, MIDNIGHT] * 2, id=range(4))
    derive = {"hour": {"from": "moment", "part": "hour"}} | {
        f"d{at}": {"sql": sql} for at, sql in enumerate(PORTABLE + OTHERS)
    }
    spec = {"id": "id", "derive": derive, "keep": "all", "encoders": [{"type": "ordinal", "columns": list(derive)}]}
    model = Fitted(engine, spec, frame)
    score, others = model.encoder.scorer(), list(derive)[1 + len(PORTABLE) :]
    assert set(score.inputs) == {"x", "n", "town", "moment", *others}
    found = pd.DataFrame(score(row | dict.fromkeys(others)) for row in as_json(frame))
    assert_close(found.iloc[:, : -len(others)], model.train[score.columns[: -len(others)]])


@pytest.mark.parametrize("engine", ["mariadb"], indirect=True)
def test_text_is_left_to_an_engine_that_compares_it_in_its_own_way(engine):
    derive = {"big": {"sql": "x > 1"}, "home": {"sql": "town = 'paris'"}, "never": {"sql": '"town" is null'}}
    spec = {"derive": derive, "encoders": [{"type": "count", "columns": list(derive)}]}
    score = Fitted(engine, spec, pd.DataFrame({"x": [1, 2, 3], "town": "Paris"})).encoder.scorer()
    assert score({"x": 5, "home": False, "never": False})["big_count"] == 2
    assert set(score.inputs) == {"x", "home", "never"}
