"""Encoder.mapping and Encoder.inverse_transform."""

import datetime

import pandas as pd
import polars as pl
import pytest

import samples
import sqlenc
from harness import Fitted, assert_close

CODES = ["ordinal", "one_hot", "effect", "rank_hot", "helmert", "backward_difference", "polynomial", "binary", "gray"]


def fitted(kind, values, **options):
    return sqlenc.Encoder({"encoders": [{"type": kind, "columns": ["c"], **options}]}).fit(pd.DataFrame({"c": values}))


def round_trip(encoder, values):
    return plain(encoder.inverse_transform(encoder.transform(pd.DataFrame({"c": values})))["c"])


def plain(series):
    return [None if pd.isna(value) else value for value in series]


def test_a_mapping_has_the_counts_and_values_of_each_category(engine):
    encoders = [
        {"type": "target", "columns": ["c", ["c", "k"]], "smoothing": 1},
        {"type": "one_hot", "columns": ["k"]},
        {"type": "ordinal", "columns": ["c"]},
    ]
    rows = pd.DataFrame({"c": ["b", "b", "b", None, "a"], "k": [1, 1, 2, 2, 2], "y": [2, 4, None, 10, 8]})
    encoder = Fitted(engine, {"target": "y", "training": {"scheme": "in_sample"}, "encoders": encoders}, rows).encoder
    found = encoder.mapping("C")
    assert list(found) == ["c", "row_count", "label_count", "label_sum", "c_target", "c_ordinal"]
    assert plain(found["c"]) == ["b", "a", None]
    assert_close(found.iloc[:, 1:], [[3, 2, 6, 4, 1], [1, 1, 8, 7, 0], [1, 1, 10, 8, 2]])
    cross = encoder.mapping(["c", "k"])
    assert (plain(cross["c"]), plain(cross["k"])) == (["b", "a", "b", None], [1, 2, 2, 2])
    assert_close(cross["c_x_k_target"], [4, 7, 6, 8])


def test_a_mapping_agrees_with_transform_for_every_encoder(engine):
    encoders = samples.summed_encoders("binary") + samples.refitted_encoders("binary") + samples.code_encoders()
    rows = samples.sample()
    model = Fitted(engine, samples.spec("kfold", "binary", "copies", encoders), rows)
    rows, scored = rows.sort_values("id", ignore_index=True), model.score(rows)
    for column, path in {
        "shop": [],
        "size": [],
        "member": [],
        "day": [],
        "tags": [],
        "zip": ["city", "country"],
    }.items():
        found, keys = model.encoder.mapping(column), [column, *path]
        encoded = [name for name in found if name in model.encoder.columns]
        by_key = dict(zip(zip(*(plain(found[key]) for key in keys), strict=True), found.index, strict=True))
        places = [by_key[key] for key in zip(*(plain(rows[key]) for key in keys), strict=True)]
        assert encoded and len(set(places)) == len(found)
        assert_close(found.loc[places, encoded], scored[encoded])


def test_a_mapping_names_what_it_cannot_show():
    with pytest.raises(sqlenc.ModelError, match="keeps none of its categories"):
        fitted("hash", ["a"]).mapping("c")
    with pytest.raises(sqlenc.ModelError, match="Did you mean 'c'"):
        fitted("count", ["a"]).mapping("cc")
    with pytest.raises(sqlenc.ModelError, match="no code that can be inverted"):
        round_trip(fitted("count", ["a"]), ["a"])


@pytest.mark.parametrize("kind", [*CODES, "base_n"])
def test_codes_invert_and_unseen_and_rare_values_are_missing(kind):
    encoder = fitted(kind, [*"aabbccdde", None, None], min_count=2)
    assert round_trip(encoder, ["d", "z", "a", None, "e", "c", "b"]) == ["d", None, "a", None, None, "c", "b"]


def test_types_come_back(engine):
    rows = pd.DataFrame(
        {
            "big": pd.array([2**62 + 1, None, -3], "Int64"),
            "part": [0.5, 1e20, None],
            "flag": pd.array([True, None, False], "boolean"),
            "day": [datetime.date(2024, 2, 29), None, datetime.date(1999, 1, 1)],
            "moment": pd.to_datetime(["2024-01-31 09:30:00.25", None, "2001-01-01 00:00:00.00"]).as_unit("us"),
            "text": ["", "a ", None],
        }
    )
    for kind in ("one_hot", "binary"):
        model = Fitted(engine, {"encoders": [{"type": kind, "columns": list(rows)}]}, rows)
        pd.testing.assert_frame_equal(model.encoder.inverse_transform(model.train).drop(columns="id"), rows)


def test_the_reference_of_dummy_is_never_guessed():
    assert round_trip(fitted("dummy", list("abc")), ["c", "b"]) == ["c", "b"]
    with pytest.raises(sqlenc.DataError, match=r"first in row 2\), which means either 'a' or .*`unseen: missing`"):
        round_trip(fitted("dummy", list("abc")), ["b", "a"])
    assert round_trip(fitted("dummy", list("abc"), unseen="missing"), ["a", "z", "c"]) == ["a", None, "c"]
    assert round_trip(fitted("dummy", list("abc"), unseen="error", reference="b"), ["b", "a"]) == ["b", "a"]


def test_listed_categories_invert_even_if_training_lacked_them():
    assert round_trip(fitted("ordinal", ["s", "x"], categories=["s", "m"]), ["m", "x", "s"]) == ["m", None, "s"]


@pytest.mark.parametrize("unseen", ["default", "missing"])
def test_a_category_that_the_digits_cannot_spell_is_missing(unseen):
    encoder = fitted("binary", ["a", "b"], unseen=unseen)
    encoder.update(pd.DataFrame({"c": ["c", "d"]}))
    assert round_trip(encoder, list("acdz")) == ["a", "c", None, None]


def test_rounded_contrasts_still_match():
    encoder = fitted("polynomial", list("abcdefg"))
    codes = encoder.transform(pd.DataFrame({"c": list("gad")})).round(6).astype("float32")
    assert plain(encoder.inverse_transform(codes)["c"]) == list("gad")


def test_multi_hot_gives_its_labels_in_order():
    encoder = fitted("multi_hot", ["x|y", "y|x", "q", None, None], separator="|", min_count=2)
    assert round_trip(encoder, ["y | x", "y", "q|x", None, "z"]) == ["x|y", "y", None, None, None]


def test_other_columns_the_index_and_the_kind_of_frame_stay():
    encoders = [{"type": "ordinal", "columns": [["a", "b"]]}, {"type": "count", "columns": ["a"]}]
    rows = pd.DataFrame({"a": list("xxy"), "b": [1, 2, 1], "other": [0.5, 1.5, 2.5]}, index=[7, 7, 1])
    encoder = sqlenc.Encoder({"encoders": encoders})
    back = encoder.inverse_transform(encoder.fit_transform(rows))
    pd.testing.assert_frame_equal(back, rows.assign(a_count=[2, 2, 1])[["other", "a_count", "a", "b"]])
    assert encoder.inverse_transform(encoder.transform(pl.from_pandas(rows)))["a"].to_list() == list("xxy")
    with pytest.raises(sqlenc.DataError, match="no column 'a_x_b_ordinal'"):
        encoder.inverse_transform(rows)
