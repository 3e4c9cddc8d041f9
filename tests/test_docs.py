"""The commands and code in the README and docs run, and the examples too.

A page's blocks run in order, in a folder that holds the flights example. A YAML or SQL block whose first line is a
comment with a file's name is saved under that name. A block after <!-- not run --> needs what a test does not have.
Each recipe runs alone, after the start of its page.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

import sqlenc
from sqlenc.cli import commands
from sqlenc.compiler.options import Target, Training, Weight
from sqlenc.encoders import TYPES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(text):
    return [(language, code) for skipped, language, code in BLOCK.findall(text) if not skipped]


START, *RECIPES = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")
TEXTS = {page.name: page.read_text() for page in PAGES if page.name != "recipes.md"}
TEXTS |= {recipe.splitlines()[0]: f"{START}\n{recipe}" for recipe in RECIPES}


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if blocks(text)])
def test_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "flights", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples" / "flights", tmp_path / "examples" / "flights")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.delenv("SQLENC_DB", raising=False)
    monkeypatch.delenv("SQLENC_SCHEMA", raising=False)
    names = {}
    for language, code in blocks(TEXTS[page]):
        if saved := re.match(r"(?:#|\{#|--) ([\w/]+\.(?:yml|sql))\b", code):
            Path(saved[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(saved[1]).write_text(code)
        if language == "sh":
            subprocess.run(["bash", "-eu", "-c", code], check=True)
        elif language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "yaml" and re.search(r"^encoders:", code, re.MULTILINE):
            Path("block.yml").write_text(code)
            sqlenc.Spec.load("block.yml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_command_encoder_and_option_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    words = {word for quoted in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"\w+", quoted)}
    parts = (sqlenc.Spec, Target, Training, Weight, *TYPES.values())
    options = {name for part in parts for name in part.model_fields}
    schemes = typing.get_args(Training.model_fields["scheme"].annotation)
    assert {*TYPES, *options, *schemes} - words == set()
    assert [name for name in commands.commands if f"sqlenc {name}" not in text] == []


def test_the_flights_example_shows_what_a_leak_costs():
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "flights" / "train.py"], text=True)
    (safe_train, safe_new), (leaky_train, leaky_new) = (
        map(float, line.split()[-2:]) for line in printed.splitlines()[1:]
    )
    assert leaky_new < safe_new - 0.03
    assert leaky_train - leaky_new > 5 * (safe_train - safe_new)


def test_the_textbook_example_prints_the_textbook_numbers():
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "textbook.py"], text=True).splitlines()
    assert printed[:3] == [
        "one_hot: intercept 3333.33, city_nyc 166.67, city_sf 666.67, city_seattle -833.33",
        "dummy: intercept 3500.00, city_sf 500.00, city_seattle -1000.00",
        "effect: intercept 3333.33, city_sf 666.67, city_seattle -833.33",
    ]
    assert [line.split() for line in printed[4:]] == [
        ["A", "0.500", "0.500"],
        ["B", "0.333", "0.667"],
        ["C", "1.000", "0.000"],
    ]


def test_the_worked_rows_are_right():
    frame = pd.DataFrame({"c": list("aabbbcc"), "y": [0, 1, 0, 1, 1, 0, 0], "t": range(1, 8)})
    rows = re.findall(
        r"^\| `(\{type: .*?\})` .*\| (`\w+=.*) \|$", (ROOT / "docs" / "encoders.md").read_text(), re.MULTILINE
    )
    encoders = [YAML(typ="safe").load(encoder) | {"columns": ["c"]} for encoder, _ in rows]
    assert {encoder["type"] for encoder in encoders} == set(TYPES)
    found, printed = [], []
    for encoder, (_, cell) in zip(encoders, rows, strict=True):
        target = {"column": "y", "task": "regression" if encoder["type"] == "quantile" else None}
        training = {"scheme": "expanding", "time": "t"} if encoder["type"] == "recency" else {}
        spec = {"target": target, "training": training, "encoders": [encoder]}
        scored = sqlenc.Encoder(spec).fit(frame).transform(pd.DataFrame({"c": ["b"]}))
        found.append(scored.iloc[0].astype(float).round(3).to_dict())
        printed.append({name: float(value) for name, value in re.findall(r"`(\w+)=(.*?)`", cell)})
    assert found == printed


def test_a_pickle_holds_the_ids_of_rows_unless_it_has_no_history():
    frame = pd.DataFrame({"id": [f"person {n}" for n in range(40)], "c": list("ab") * 20, "y": range(40)})
    spec = {"id": "id", "target": "y", "encoders": [{"type": "target", "columns": ["c"]}]}
    assert b"person 17" in pickle.dumps(sqlenc.Encoder(spec).fit(frame))
    assert b"person" not in pickle.dumps(sqlenc.Encoder(spec | {"history": "none"}).fit(frame))
