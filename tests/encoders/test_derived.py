"""Composite ids, `where`, `derive`, `crosses` and several targets give what columns made in Python would."""

import bisect
import datetime
import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same, differences

both_strategies = pytest.mark.both_strategies

DIRTY = [
    "Oslo",
    " oslo\xa0",
    "OSLO\t",
    "St  Ives",
    "st\n\r ives ",
    "ÅRHUS",
    "århus",
    "ΟΔΟΣ",
    "İzmir",
    "voilà",
    " ",
    "",
    None,
]
MOMENTS = [
    *(datetime.datetime(2024, 3, 31, 0, 59, 59, 999999), datetime.datetime(2024, 3, 31, 1)),
    *(datetime.datetime(2024, 10, 27, 0, 30), datetime.datetime(2024, 10, 27, 1, 30)),
    *(datetime.datetime(2023, 12, 31, 23, 30), datetime.datetime(2024, 2, 29), datetime.datetime(1969, 12, 31, 22)),
]
PARTS = {
    "hour": lambda moment: moment.hour,
    "weekday": lambda moment: moment.isoweekday(),
    "day": lambda moment: moment.day,
    "month": lambda moment: moment.month,
    "year": lambda moment: moment.year,
    "date": lambda moment: moment.date().isoformat(),
}


def cleaned(text, steps):
    if text is None:
        return None
    text = text.strip(" \t\n\r\xa0") if "trim" in steps else text
    text = re.sub("[ \t\n\r\xa0]+", " ", text) if "spaces" in steps else text
    return "".join(letter.lower()[0] for letter in text) if "lower" in steps else text


def values(column):
    return [None if pd.isna(value) else value for value in column]


def kept(engine, derive, frame):
    """The derived columns of training rows, which must be those of the same rows when they are new."""
    spec = {"derive": derive, "keep": list(derive), "encoders": [{"type": "count", "columns": list(derive)[:1]}]}
    model = Fitted(engine, spec, frame)
    model.reload()
    scored = model.score(frame[::2].assign(id=range(0, len(frame), 2)))
    assert all(values(scored[name]) == values(model.train[name][::2]) for name in derive)
    return model.train


@both_strategies
def test_clean(engine):
    ways = {"t": ["trim"], "l": ["lower"], "s": ["spaces"], "a": ["lower", "spaces", "trim"]}
    found = kept(engine, {name: {"from": "c", "clean": ways[name]} for name in ways}, pd.DataFrame({"c": DIRTY}))
    assert {name: values(found[name]) for name in ways} == {
        name: [cleaned(text, steps) for text in DIRTY] for name, steps in ways.items()
    }


@both_strategies
@pytest.mark.parametrize("zone", [None, "Europe/Oslo", "America/St_Johns"])
def test_parts_of_a_time(engine, zone):
    derive = {f"the_{part}": {"from": "t", "part": part} | ({"zone": zone} if zone else {}) for part in PARTS}
    derive |= {"of_date": {"from": "d", "part": "weekday", "zone": zone}, "of_text": {"from": "s", "part": "month"}}
    frame = pd.DataFrame({"t": [*MOMENTS, None], "d": [*(each.date() for each in MOMENTS), None]})
    found = kept(engine, derive, frame.assign(s=[*map(str, MOMENTS), None]))
    found["the_date"] = [value and str(value)[:10] for value in values(found["the_date"])]
    local = [moment.replace(tzinfo=datetime.UTC).astimezone(ZoneInfo(zone or "UTC")) for moment in MOMENTS]
    for part, take in PARTS.items():
        assert values(found[f"the_{part}"]) == [*map(take, local), None], part
    assert values(found["of_date"]) == [*(each.isoweekday() for each in MOMENTS), None]
    assert values(found["of_text"]) == [*(each.month for each in MOMENTS), None]


@both_strategies
def test_bins(engine):
    derive = {
        "listed": {"from": "x", "bins": [-2.5, 4], "special": [-999]},
        "equal": {"from": "x", "bins": 3, "special": [-999]},
        "tied": {"from": "n", "bins": 4},
    }
    frame = pd.DataFrame({"x": [-999, None, -3, -2.5, 0, 1.5, 4, 1e9], "n": [0, 0, 0, 0, 0, 0, 0, 7]})
    found = kept(engine, derive, frame)
    assert values(found["listed"]) == ["-999", None, "(-inf, -2.5)", *["[-2.5, 4)"] * 3, *["[4, inf)"] * 2]
    assert values(found["equal"]) == ["-999", None, *["(-inf, 0)"] * 2, *["[0, 4)"] * 2, *["[4, inf)"] * 2]
    assert values(found["tied"]) == [*["(-inf, 7)"] * 7, "[7, inf)"]


def test_bins_are_ordered_and_their_edges_outlast_an_update():
    spec = {
        "derive": {"b": {"from": "x", "bins": 4}},
        "keep": "none",
        "encoders": [{"type": "ordinal", "columns": "b"}],
    }
    encoder = sqlenc.Encoder(spec).fit(pd.DataFrame({"x": [5, 20, 100, 1000]}))
    encoder.update(pd.DataFrame({"x": [1, 2, 3]}))
    assert list(encoder.transform(pd.DataFrame({"x": [-1, 19, 20, 999, 1e300]}))["b_ordinal"]) == [0, 0, 1, 2, 3]


SPEC = {
    "id": ["uid", "tick"],
    "where": "country <> 'us' or thrice > 30",
    "target": "bought",
    "keep": "none",
    "derive": {
        "town": {"from": "shop", "clean": ["trim", "lower"]},
        "hour": {"from": "day", "part": "weekday"},
        "thrice": {"sql": "3 * tick -- a comment"},
        "band": {"from": "thrice", "bins": 3},
        "bought": {"sql": "case when price > 20 then 1 when price <= 20 then 0 end"},
    },
    "encoders": [
        {"type": "target", "columns": ["town", "hour", "band"], "crosses": 2},
        {"type": "count", "columns": ["town", "band", "colour", ["band", "town"]], "crosses": 3},
    ],
}


def by_hand(frame, edges):
    return frame.assign(
        key=[f"{uid.replace('|', '!|')}|{tick}" for uid, tick in zip(frame["uid"], frame["tick"], strict=True)],
        town=[cleaned(shop, ["trim", "lower"]) for shop in values(frame["shop"])],
        hour=[day.isoweekday() for day in frame["day"]],
        band=[bisect.bisect(edges, 3 * tick) for tick in frame["tick"]],
        bought=(frame["price"] > 20).astype("Int64").where(frame["price"].notna()),
    )


@both_strategies
@pytest.mark.parametrize("scheme", ["kfold", "shuffle"])
def test_all_together(engine, scheme):
    frame, spec = samples.sample(7), SPEC | {"training": samples.SCHEMES[scheme]}
    frame["uid"] = [f"a|{number}" for number in frame.groupby("tick").cumcount()]
    new = samples.sample(8, 20).drop(columns=["price", "country"])
    chosen = frame[frame["country"].eq("fr") | (frame["tick"] > 10)]
    model = Fitted(engine, spec, frame)
    edges = model.encoder.model.contents.facts.edges["band"]
    assert np.bincount(by_hand(chosen, edges)["band"]) == pytest.approx([len(chosen) / 3] * 3, abs=4)

    pairs = [["town", "hour"], ["town", "band"], ["hour", "band"]]
    more = [["band", "town"], ["town", "colour"], ["band", "colour"], ["town", "band", "colour"]]
    encoders = [
        {"type": "target", "columns": ["town", "hour", "band", *pairs]},
        {"type": "count", "columns": ["town", "band", "colour", *more]},
    ]
    plain = {"id": "key", "target": "bought", "training": spec["training"], "encoders": encoders}

    def keyed(output):
        key = output.pop("uid").str.replace("|", "!|") + "|" + output.pop("tick").astype(str)
        return pd.concat([key.rename("key"), output], axis=1)

    assert_same(keyed(model.train), reference.train(plain, by_hand(chosen, edges)), "key")
    assert_same(
        keyed(model.score(new)),
        reference.score(plain, by_hand(chosen, edges), by_hand(new.assign(price=0), edges)),
        "key",
    )


@both_strategies
@pytest.mark.parametrize(
    ("scheme", "weight"), [("kfold", "copies"), ("window", None), ("leave_one_out", samples.COPIES)], ids=str
)
def test_each_of_several_targets_gets_what_it_would_alone(engine, scheme, weight):
    frame, new = samples.sample(9), samples.new_rows()
    frame["cost"], frame["plan"] = frame["price"][::-1].to_numpy() + 1e4, np.roll(frame["plan"], 3)
    shared = [{"type": "target", "columns": ["shop", "size"], "min_count": 3}]
    shared += [{"type": "joint", "columns": ["shop", "zip"], "passes": 1}] * (scheme == "kfold")
    own = {"clicked": [{"type": "woe", "columns": ["colour"]}], "price": [], "plan": []}
    own["cost"] = [{"type": "quantile" if scheme == "kfold" else "target", "columns": ["zip"]}]
    named = [encoder | {"target": target} for target, encoders in own.items() for encoder in encoders]
    spec = samples.spec(scheme, "binary", weight, shared + named) | {"target": ["clicked", {"column": "price"}, "plan"]}
    model, checked = Fitted(engine, spec, frame), {"id"}
    scored = model.score(new)
    for target, encoders in own.items():
        alone = spec | {"target": target, "encoders": shared * (target != "cost") + encoders}
        for found, wanted in [
            (model.train, reference.train(alone, frame)),
            (scored, reference.score(alone, frame, new)),
        ]:
            wanted.columns = [
                "id",
                *(re.sub("(_free|_plus|_pro|)$", rf"_{target}\1", n, count=1) for n in wanted.columns[1:]),
            ]
            assert_same(found[wanted.columns], wanted)
            checked |= set(wanted.columns)
    assert checked == set(model.train.columns)


@both_strategies
@pytest.mark.many_fits
def test_no_label_of_a_fold_reaches_it_through_bins_crosses_or_another_target(engine):
    derive = {"band": {"from": "offset", "bins": 3}, "town": {"from": "shop", "clean": "lower"}}
    encoders = [{"type": "target", "columns": ["band", "town", "size"], "crosses": 3}]
    spec = samples.spec("kfold", "binary", encoders=encoders) | {"derive": derive, "target": ["clicked", "price"]}
    frame = samples.sample(11)
    fold = pd.Series(reference.folds(spec | {"target": "price"}, frame)) == 0
    changed = frame.copy()
    changed.loc[fold, "clicked"], changed.loc[fold, "price"] = 1 - frame["clicked"].fillna(0), 3.5
    before, after = (Fitted(engine, spec | {"where": "tick > 1"}, rows).train for rows in (frame, changed))
    own = before["id"].isin(frame["id"][fold])
    assert_same(after[own], before[own])
    assert len(differences(after[~own], before[~own])) > 10


def test_an_encoder_with_its_own_target_is_cross_fitted():
    spec = sqlenc.Spec.load({"encoders": [{"type": "target", "columns": "c", "target": "y"}]})
    assert spec.training.scheme == "kfold"


def test_a_random_where_is_run_once():
    spec = {"where": "random() < 0.5", "keep": "all", "encoders": [{"type": "count", "columns": "c"}]}
    frame = pd.DataFrame({"c": np.arange(2000) % 7}, index=np.arange(2000) * 2)
    encoded = sqlenc.Encoder(spec).fit_transform(frame)
    assert 800 < len(encoded) < 1200 and encoded["c"].equals(frame["c"][encoded.index])
    assert_close(encoded["c_count"], encoded.groupby("c")["c"].transform("size"))


def test_a_csv_file_is_read_for_what_is_derived_from_it(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "city;at;income;test\nOslo ;31/01/2024 23:30;NA;0\noslo;13/02/2024 09:00;5;0\n007;13/02/2024 09:00;9;1\n"
    )
    derive = {"town": {"from": "city", "clean": ["trim", "lower"]}, "hour": {"from": "at", "part": "hour"}}
    derive["band"] = {"from": "income", "bins": [3]}
    spec = {"derive": derive, "where": "test = 0", "encoders": [{"type": "count", "columns": list(derive)}]}
    encoded = sqlenc.Encoder(spec).fit_transform(tmp_path / "rows.csv")
    assert list(encoded.columns) == ["at", "income", "test", "town_count", "hour_count", "band_count"]
    assert_close(encoded.iloc[:, 3:], [[2, 1, 1], [2, 1, 1]])


def test_sparse_rows_carry_a_composite_id():
    spec = {"id": ["a", "b"], "encoders": [{"type": "hash", "columns": "c", "layout": "sparse", "buckets": 1}]}
    encoded = sqlenc.Encoder(spec).fit_transform(pd.DataFrame({"a": [1, 1], "b": ["x", "y"], "c": ["p", "q"]}))
    assert encoded.to_numpy().tolist() == [[1, "x", 0, 1], [1, "y", 0, 1]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("derive:\n  b: {from: x, bins: [3, 1]}", r":4: derive.b.bins: the edges must rise, but 1 follows 3"),
        ("derive:\n  b: {from: z, bins: 2}", r":4: derive.b.from: The frame has no column 'z'"),
        ("derive:\n  b: {bins: 2}", r":4: derive.b: `bins` needs `from`"),
        ("derive:\n  b: {form: x, bins: 2}", r":4: derive.b.form: unknown key. Did you mean 'from'"),
        ("derive:\n  b: {from: x, part: hour, zone: Mars}", r":4: derive.b.zone: there is no time zone 'Mars'"),
        ("derive:\n  b: {sql: nonesuch(x)}", r":4: derive.b.sql: .*nonesuch"),
        ("derive:\n  b: {sql: cast(c as int)}", r":4: derive.b.sql: .*Could not convert"),
        ("derive:\n  c: {sql: x}\n  b: {sql: c}", r":4: derive.c: The frame already has a column 'c'"),
        ("derive:\n  b: {sql: x}\nwhere: x >", r":5: where: "),
        ("derive:\n  b: {sql: x}\nwhere: x > 9", r"no rows.*`where`"),
        ("derive:\n  a: {sql: 2 * Y}\n  b: {from: a, bins: 2}", r":2: encoders\[0\].columns: .*made from it"),
        ("derive:\n  b: {from: c, bins: 2}", r"column 'c' is binned into 'b', but has no number in 2 rows \('p', 'q'"),
        ("derive:\n  b: {from: x, part: hour}", r"column 'x' gives 'b' its hour, but has no time"),
        ("derive:\n  b: {sql: x}\nid: [y, c]", r":5: id: 'y' is the target"),
        ("derive:\n  b: {sql: '1'}\n  d: {sql: '2'}\nid: [b, d]", r"'b\|d' has duplicates, such as '1\|2'"),
    ],
)
def test_bad_input_is_refused_with_its_line(tmp_path, lines, message):
    (path := tmp_path / "spec.yml").write_text(f"target: y\nencoders: [{{type: target, columns: b}}]\n{lines}\n")
    with pytest.raises(sqlenc.SqlencError, match=f"(?s){message}"):
        sqlenc.Encoder(path).fit(pd.DataFrame({"c": ["p", "q"], "x": [1, 2], "y": [0, 1]}))


def test_too_many_crosses_are_refused_without_listing_them():
    with pytest.raises(sqlenc.SpecError, match=r"encoders\[0\]: `crosses: 10` makes [\d,]+ columns"):
        sqlenc.Spec.load({"encoders": [{"type": "count", "columns": [f"c{i}" for i in range(500)], "crosses": 10}]})
