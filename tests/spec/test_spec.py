"""Specs: what is accepted, and how each fault is reported."""

import json

import jsonschema
import pandas as pd
import pytest

import samples
import sqlenc
from sqlenc import Spec, SpecError

COUNT = {"type": "count", "columns": ["c"]}
TARGET = {"type": "target", "columns": ["c"]}


def faults(tmp_path, text, name="spec.yml"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(SpecError) as raised:
        Spec.load(tmp_path / name)
    return str(raised.value).replace(f"{tmp_path}/", "").splitlines()


def test_all_faults_come_together_with_lines_and_suggestions(tmp_path):
    text = """\
trget: click
training:
  scheme: expanding
  time: day
encoders:
  - type: onehot
    columns: [a]
  - type: target
    columns: [b]
    smothing: 3
  - type: quantile
    columns: [c]
  - {type: count, columns: [d], scale: logg}
"""
    assert faults(tmp_path, text) == [
        "spec.yml:1: trget: unknown key. Did you mean 'target'?",
        "spec.yml:6: encoders[0].type: unknown encoder 'onehot'. Did you mean 'one_hot'?",
        "spec.yml:10: encoders[1].smothing: unknown key. Did you mean 'smoothing'?",
        "spec.yml:11: encoders[2]: quantile needs the spec's `target`.",
        "spec.yml:11: encoders[2].type: quantile is not made of counts and sums, so it cannot run under expanding; "
        "use kfold or holdout.",
        "spec.yml:13: encoders[3].scale: 'logg' is not allowed. Did you mean 'log'?",
    ]


def test_json_has_lines_too(tmp_path):
    text = json.dumps({"encoders": [COUNT], "training": {"folds": 1}}, indent="\t")
    (fault,) = faults(tmp_path, text, "spec.json")
    assert fault == "spec.json:11: training.folds: expected greater than or equal to 2; found 1."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "encoders: this is required"),
        ("- a", "a spec is a mapping"),
        ("encoders: [\n", "spec.yml:2"),
        ("id: a\nid: b\n", "spec.yml:2: 'id' is given twice"),
        ("a: " + "[" * 5000, "spec.yml"),
        ("a: &a [*a]", "levels"),
        ("#" * 1_000_001, "too large for a spec"),
    ],
    ids=["empty", "list", "syntax", "repeated key", "deep", "recursive", "huge"],
)
def test_a_broken_file_is_refused(tmp_path, text, expected):
    assert expected in faults(tmp_path, text)[0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"encoders": []}, "at least 1 item"),
        ({"encoders": ["count"]}, r"encoders\[0\]: expected a mapping"),
        ({"encoders": [{"columns": ["c"]}]}, "needs a `type`"),
        ({"encoders": [{"type": "count"}]}, "columns: this is required"),
        ({"encoders": [COUNT, COUNT]}, "set `prefix`"),
        ({"encoders": [COUNT | {"columns": ["a", "b"], "prefix": "p"}]}, "one name"),
        ({"encoders": [COUNT], "keep": "rst"}, "Did you mean 'rest'"),
        ({"encoders": [COUNT], "types": {"c": "txt"}}, "Did you mean 'text'"),
        ({"encoders": [COUNT], "training": {"time": "t"}}, "`time` does nothing under kfold"),
        ({"encoders": [COUNT], "training": {"scheme": "holdout", "time": "t"}}, "needs both"),
        ({"encoders": [COUNT], "training": {"scheme": "expanding", "delay": "1d"}}, "need `time`"),
        ({"encoders": [COUNT], "training": {"scheme": "expanding", "time": "t", "delay": "1m"}}, "such as '90s'"),
        ({"encoders": [COUNT], "training": {"group": "g", "stratify": True}}, "keep one"),
        ({"encoders": [COUNT], "training": {"folds": 10**6}}, "less than or equal to 1000"),
        ({"encoders": [COUNT | {"columns": [f"c{i}" for i in range(2001)]}]}, "at most 2,000 columns"),
        ({"encoders": [TARGET], "target": "C"}, "would hand the label to the model"),
        ({"encoders": [TARGET], "target": "y", "training": {"group": "y"}}, "is the target"),
        ({"encoders": [TARGET], "target": {"colum": "y"}}, "Did you mean 'column'"),
        ({"encoders": [TARGET | {"smoothing": "atuo"}], "target": "y"}, "expected auto, a number"),
        ({"encoders": [TARGET | {"smoothing": -1}], "target": "y"}, "greater than or equal to 0"),
        ({"encoders": [TARGET | {"smoothing": {"kk": 1}}], "target": "y"}, "Did you mean 'k'"),
        ({"encoders": [TARGET | {"noise": {}}], "target": "y"}, "either `laplace` or `gaussian`"),
        (
            {"encoders": [TARGET | {"smoothing": "auto"}], "target": "y", "training": samples.SCHEMES["time"]},
            "estimated from the future",
        ),
        ({"encoders": [COUNT | {"type": "woe"}], "target": {"column": "y", "task": "regression"}}, "binary or multi"),
        ({"encoders": [COUNT | {"type": "bin_count", "sketch": {"depth": 99}}], "target": "y"}, "equal to 16"),
        ({"encoders": [COUNT | {"type": "hash", "tokens": True}]}, "needs `layout: wide`"),
        ({"encoders": [COUNT | {"type": "hash", "layout": "sparse"}, COUNT]}, "a spec to itself"),
        ({"encoders": [COUNT | {"type": "one_hot", "categories": {"d": ["a"]}}]}, "not among `columns`"),
    ],
)
def test_a_fault_names_its_fix(spec, expected):
    with pytest.raises(SpecError, match=expected):
        Spec.load(spec)


def test_yaml_words_stay_as_typed(tmp_path):
    path = tmp_path / "Countries.yml"
    path.write_text("encoders:\n- {type: ordinal, columns: 2020, categories: [NO, 007, 1.10, 2024-01-31, on, 7, null]}")
    encoder = sqlenc.Encoder(path)
    frame = pd.DataFrame({"2020": [None, "7", "on", "2024-01-31", "1.10", "007", "NO", "1.1"]})
    assert list(encoder.fit_transform(frame)["2020_ordinal"]) == [6, 5, 4, 3, 2, 1, 0, -1]
    assert encoder.spec.name == "Countries"


def test_yaml_json_and_a_dict_give_the_same_spec(tmp_path):
    given = {"name": "m", "target": "y", "encoders": [{"type": "target", "columns": ["😀"], "smoothing": 1e-3}]}
    (tmp_path / "a.json").write_text(json.dumps(given))
    text = "name: m\ntarget: y\nencoders:\n- <<: {type: target}\n  columns: 😀\n  smoothing: 1e-3\n"
    (tmp_path / "a.yml").write_text(text, encoding="utf-8-sig")
    assert Spec.load(tmp_path / "a.json") == Spec.load(tmp_path / "a.yml") == Spec.load(given)


@pytest.mark.parametrize("task", samples.TARGETS)
@pytest.mark.parametrize("scheme", samples.SCHEMES)
def test_a_spec_survives_storing_and_fits_the_json_schema(scheme, task):
    given = samples.spec(scheme, task)
    given["encoders"] += samples.code_encoders()
    spec = Spec.load(given)
    assert Spec.load(json.loads(json.dumps(spec.to_dict()))) == spec
    jsonschema.validate(given, Spec.model_json_schema())


def test_the_json_schema_rejects_a_misspelled_option():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"encoders": [COUNT | {"scal": "log"}]}, Spec.model_json_schema())
