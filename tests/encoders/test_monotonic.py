"""`monotonic` gives scikit-learn's isotonic regression of the labels that a row may see."""

import bisect
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import IsotonicRegression

import reference
import samples
import sqlenc
from harness import Fitted, assert_close, assert_same, differences

both_strategies = pytest.mark.both_strategies

EDGES = [-3, 5, 8, 12, 15, 20, 100]  # as text they sort otherwise, and the ends are empty
COLUMNS = ["band", "size", "offset", "day", "member"]
BASE = {"derive": {"band": {"from": "x", "bins": EDGES, "special": [7, 13]}}}
SCHEMES = samples.SCHEMES | {"column": {"scheme": "kfold", "fold_column": "part"}}
EXPECTED = {}  # the reference is slow, and the same for every engine


def sample(seed=0, size=60):
    frame = samples.sample(seed, size)
    return frame.assign(x=frame["tick"].mask(frame.index % 9 == 4), part=np.array(list("abc"))[frame.index % 3])


def new_rows():
    return samples.new_rows().assign(x=[-50, 500, None, *range(21)])


def category(row, column):
    """A row's category, and its place in the order if it has one."""
    value = row["x" if column == "band" else column]
    if value is None or (column == "band" and value in (7, 13)):
        return value, None
    if column == "band":
        return "bin", bisect.bisect(EDGES, value)
    return "value", value


def isotonic(means, weights, direction):
    places = np.arange(len(means))
    up, down = (
        IsotonicRegression(increasing=way).fit_transform(places, means, sample_weight=weights) for way in (True, False)
    )
    errors = [np.dot(weights, (fit - means) ** 2) for fit in (up, down)]
    return {"up": up, "down": down, "auto": down if errors[1] < errors[0] * (1 - 1e-9) else up}[direction]


def expected(spec, encoder, column, frame, rows, training):
    """The unpooled values come from the reference, for the visible rows alone, and are pooled by scikit-learn."""
    data, found, is_woe = reference.Dataset(spec, frame, {"column": spec["target"]}), [], encoder["type"] == "woe"
    plain = {name: value for name, value in encoder.items() if name not in ("monotonic", "center", "prefix")}
    alone = spec | {"training": {"scheme": "in_sample"}, "encoders": [plain | {"columns": ["c"]}]}
    by_fold = {}

    def keyed(some):
        return some.assign(c=[repr(category(row, column)) for row in reference.records(some)])

    def fold_of(row):
        scheme = data.options["scheme"] if training else "in_sample"
        return data.fold(row) if scheme == "kfold" else row["tick"] >= 14 if scheme == "holdout" else None

    def encoded(fold):
        seen = [fold is None or fold_of(row) != fold for row in data.rows]
        labelled = [row for row, ok in zip(data.rows, seen, strict=True) if ok and row["#label"] is not None]
        labelled = [row for row in labelled if row["#weight"] > 0]
        values = reference.score(alone, keyed(frame[seen]), keyed(everyone)).iloc[:, 1:].to_numpy(float, copy=True)
        values = dict(zip((category(row, column) for row in reference.records(everyone)), values, strict=True))
        weights = {}
        for row in labelled:
            if (key := category(row, column))[1] is not None:
                weights[key] = weights.get(key, 0) + row["#weight"]
        order, classes = sorted(weights), data.classes if data.task == "multiclass" else [1]
        for place, positive in enumerate(classes):
            own, n = np.array([values[key][place] for key in order]), [weights[key] for key in order]
            if is_woe:
                w, a = np.array([row["#weight"] for row in labelled]), encoder.get("regularization", 1)
                w = w if data.counts else w * w.sum() / (w @ w)
                p = w @ [row["#label"] == positive for row in labelled]
                shift = math.log((p + 2 * a) / (w.sum() - p + 2 * a))
                rates = isotonic(1 / (1 + np.exp(-own - shift)), n, encoder["monotonic"])
                pooled = np.log(rates / (1 - rates)) - shift
            else:
                pooled = isotonic(own, n, encoder["monotonic"])
            for key, value in zip(order, pooled, strict=True):
                values[key][place] = value
        return values

    everyone = pd.concat([each[["id", "x", *COLUMNS[1:]]] for each in (frame, rows)], ignore_index=True)
    everyone = everyone[~keyed(everyone)["c"].duplicated()].reset_index(drop=True)
    for row in sorted(data.rows if training else reference.records(rows), key=lambda row: row["id"]):
        if (fold := fold_of(row)) is not False:
            by_fold[fold] = by_fold.get(fold) or encoded(fold)
            found.append(by_fold[fold][category(row, column)])
    return found


def encoders_for(task):
    encoders = [
        {"type": "target", "columns": COLUMNS, "monotonic": "auto"},
        {"type": "target", "columns": ["band"], "monotonic": "up", "smoothing": 0, "prefix": "raw"},
        {"type": "target", "columns": ["day"], "monotonic": "down", "smoothing": {"k": 2, "f": 1}, "prefix": "soft"},
    ]
    woe = {"type": "woe", "columns": ["band", "offset"], "monotonic": "auto", "regularization": 0.5}
    return encoders + [woe] * (task != "regression")


def assert_pooled(spec, found, frame, new=None):
    for encoder in spec["encoders"]:
        for column in encoder["columns"]:
            names = [name for name in found if name.startswith(f"{encoder.get('prefix', column)}_{encoder['type']}")]
            key = repr((spec, encoder, column, new is None, list(frame["id"])))
            if key not in EXPECTED:
                EXPECTED[key] = expected(spec, encoder, column, frame, frame if new is None else new, new is None)
            assert_close(found[names], EXPECTED[key])


def conforms(engine, scheme, task, weight):
    frame, spec = sample(3), samples.spec(SCHEMES[scheme], task, weight, encoders_for(task))
    model = Fitted(engine, spec | BASE, frame)
    assert_pooled(spec, model.train, frame)
    model.reload()
    assert_pooled(spec, model.score(new_rows()), frame, new_rows())


@both_strategies
def test_each_fold_pools_what_it_sees(engine):
    conforms(engine, "kfold", "binary", None)


@pytest.mark.parametrize("engine", ["duckdb", "coded"], indirect=True)
@pytest.mark.parametrize(
    ("scheme", "task", "weight"),
    [("holdout", "regression", samples.COPIES), ("in_sample", "multiclass", None), ("column", "binary", "copies")],
    ids=str,
)
def test_other_schemes_tasks_and_weights(engine, scheme, task, weight):
    conforms(engine, scheme, task, weight)


@both_strategies
def test_no_label_of_a_fold_reaches_it_nor_decides_its_direction(engine):
    spec, frame = samples.spec("kfold", "binary", None, encoders_for("binary")[1::2]) | BASE, sample(5)
    fold = pd.Series(reference.folds(spec, frame)) == 0
    rising, falling = (
        Fitted(engine, spec, frame.assign(clicked=frame["clicked"].mask(fold, labels.astype(int)))).train
        for labels in (frame["tick"] > 11, frame["tick"] <= 11)
    )
    own = rising["id"].isin(frame["id"][fold])
    assert_same(rising[own], falling[own])
    assert len(differences(rising[~own], falling[~own])) == 3


@both_strategies
@pytest.mark.many_fits
def test_an_update_pools_again_for_each_target(engine):
    frame, encoders = sample(6), [{"type": "target", "columns": ["band", "size"], "monotonic": "auto", "smoothing": 2}]
    spec = samples.spec("kfold", "binary", None, encoders)
    model = Fitted(engine, spec | BASE | {"target": ["clicked", "price"]}, frame[:35])
    model.update(frame[35:])
    scored = model.score(new_rows())
    for target in ("clicked", "price"):
        assert_pooled(spec | {"target": target}, scored.filter(like=target), frame, new_rows())


def test_raw_means_are_scikit_learns_on_the_rows_themselves():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"c": rng.integers(0, 500, 5000), "w": rng.uniform(0.1, 5, 5000)})
    rows["y"] = 1e6 - np.sqrt(rows["c"]) + rng.normal(0, 9, 5000)
    encoder = {"type": "target", "columns": "c", "smoothing": 0, "monotonic": "auto", "center": True}
    spec = {"target": "y", "weight": "w", "training": {"scheme": "in_sample"}, "encoders": [encoder]}
    wanted = IsotonicRegression(increasing=False).fit_transform(rows["c"], rows["y"], sample_weight=rows["w"])
    found = sqlenc.Encoder(spec).fit_transform(rows)["c_target"]
    assert_close(found, wanted - np.average(rows["y"], weights=rows["w"]), 1e-7)


@pytest.mark.parametrize(
    "encoder",
    [
        *({"type": "target", "smoothing": each} for each in (0, 30, "auto", {"k": 20, "f": 3})),
        *({"type": "woe", "regularization": each} for each in (1e-15, 50)),
    ],
    ids=str,
)
def test_a_declared_order_is_followed_under_any_smoothing(encoder):
    levels, sizes = ["low", "mid", "unused", "high", "higher", "top"], [2, 90, 0, 3, 60, 4]
    y = [0] * 2 + [0, 0, 1] * 30 + [1] * 3 + [1, 1, 1, 0] * 15 + [1] * 4
    rows = pd.DataFrame({"c": pd.Categorical(np.repeat(levels, sizes), levels, ordered=True), "y": y})
    spec = {"target": "y", "encoders": [encoder | {"columns": "c", "monotonic": "up"}]}
    found = sqlenc.Encoder(spec).fit(rows).mapping("c")
    values = found.iloc[:, -1]
    assert list(found["c"]) == ["low", "mid", "high", "higher", "top"]
    assert values.is_monotonic_increasing and np.isfinite(values).all() and values.nunique() > 1


def test_a_scorer_gives_the_same():
    spec, frame, new = samples.spec("kfold", "binary", None, encoders_for("binary")), sample(3), new_rows()
    score = sqlenc.Encoder(spec | BASE).fit(frame).scorer()
    assert_pooled(spec, pd.DataFrame(map(score, reference.records(new.sort_values("id")))), frame, new)


@pytest.mark.many_fits
def test_a_script_gives_the_same(engine):
    spec, frame = samples.spec("kfold", "binary", None, encoders_for("binary")[1::2]), sample(3)
    table, new = engine.put(frame), engine.put(new_rows())
    engine.run_script(sqlenc.script(spec | BASE, table, db=engine.db, dialect=engine.dialect, score=new))
    assert_pooled(spec, engine.get("model_train").sort_values("id"), frame)
    assert_pooled(spec, engine.get("model_scored").sort_values("id"), frame, new_rows())


@pytest.mark.parametrize(
    ("options", "training", "message"),
    [
        ({"columns": "shop"}, {}, "on 'shop': plain text has no order"),
        ({"columns": [["size", "day"]]}, {}, "a cross has no order"),
        ({"columns": ["size", "day"], "crosses": 2}, {}, "a cross has no order"),
        ({"parents": "day"}, {}, "a path, which has no order"),
        ({"min_count": 3}, {}, "remove `min_count`"),
        ({}, {"scheme": "leave_one_out"}, r"encoders\[0\].monotonic: under leave_one_out"),
        ({}, {"scheme": "expanding"}, "under expanding .* use kfold or holdout"),
    ],
)
def test_what_has_no_one_order_is_refused(options, training, message):
    encoder = {"type": "target", "columns": "size", "monotonic": "up"} | options
    with pytest.raises(sqlenc.SpecError, match=message):
        sqlenc.Encoder({"target": "clicked", "training": training, "encoders": [encoder]}).fit(sample())


def test_too_many_categories_are_refused_in_a_fit_and_in_an_update():
    rows = pd.DataFrame({"c": np.arange(50_000), "y": np.arange(50_000) % 2})
    encoder = sqlenc.Encoder({"target": "y", "encoders": [{"type": "woe", "columns": "c", "monotonic": "up"}]})
    with pytest.raises(sqlenc.DataError, match="at most 500 categories, and a column has more: 'c'"):
        encoder.fit_transform(rows)
    with pytest.raises(sqlenc.SpecError, match="its order has 501"):
        encoder.fit(rows[:501].astype({"c": pd.CategoricalDtype(ordered=True)}))
    encoder.fit(rows[:500])
    with pytest.raises(sqlenc.DataError, match="at most 500"):
        encoder.update(rows[500:501])
    assert encoder.model.rows == 500


def test_the_automatic_m_is_worked_out_once():
    spec = {
        "id": "id",
        "target": {"column": "y", "task": "regression"},
        "types": dict.fromkeys(["id", "a", "y"], "integer"),
    }
    script = sqlenc.script(spec | {"encoders": [{"type": "target", "columns": "a", "monotonic": "up"}]})
    assert script.count(" as ssb") == 1
