"""The structure that docs/architecture.md describes is the one that the code has."""

import ast
import graphlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import samples
import sqlenc
from harness import assert_close

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text()
SOURCES = [
    path for path in sorted((ROOT / "sqlenc").rglob("*.py")) if path.parent.name != "sqlenc" or path.stem[0] != "_"
]


def module(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """What each module imports from sqlenc, inside functions and for type checking too."""
    modules = {module(path): ast.parse(path.read_text()) for path in SOURCES}
    return {
        name: {
            inner if (inner := f"{node.module}.{alias.name}") in modules else node.module
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sqlenc.")
            for alias in node.names
        }
        for name, tree in modules.items()
    }


def test_no_import_is_circular():
    assert set(graphlib.TopologicalSorter(imports()).static_order()) == set(map(module, SOURCES))


def test_a_folder_imports_only_from_those_above_it():
    rows = re.findall(r"^\| (`.*?`) \|", PAGE.split("## Folders")[1].split("\n## ")[0], re.MULTILINE)
    level = {name: place for place, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    pairs = {(name.split(".")[1], other.split(".")[1]) for name, others in imports().items() for other in others}
    assert [(name, other) for name, other in pairs if name != other and level[other] >= level[name]] == []


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
@pytest.mark.parametrize("scheme", samples.SCHEMES)
def test_more_columns_take_no_more_statements(dialect, scheme):
    def statements(width):
        frame = samples.sample().assign(**{f"c{i}": "a" for i in range(width)})
        encoders = [{"type": kind, "columns": [f"c{i}" for i in range(width)]} for kind in ("target", "count")]
        return sqlenc.script(samples.spec(scheme, "binary", None, encoders), frame, dialect=dialect).count(";\n")

    assert statements(2) == statements(10)


def test_sql_stays_in_the_templates():
    statement = re.compile(
        r"(?s)^\s*(select\s.*\bfrom\s|(create|drop|alter) table\s|insert into\s)|\bcase when\b|coalesce\("
    )
    found = [
        f"{path.name}:{node.lineno}"
        for path in SOURCES
        if path.name != "scorer.py"  # which reads its file without Jinja, in order to start quickly
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and statement.search(node.value)
    ]
    assert found == []


def test_compiling_needs_no_database_and_no_frames():
    heavy = {"duckdb", "numpy", "pandas", "pyarrow", "sqlalchemy"}
    code = f"import sys, sqlenc.compiling; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


RUN_SPREAD = """
import json, sys, pandas, sqlenc
frame, found = pandas.read_pickle("rows.pickle"), []
for spec in json.load(sys.stdin):
    trained = sqlenc.Encoder(spec).fit_transform(frame).set_index("id")["shop_spread"]
    found.append(trained.reindex(frame["id"]).tolist())
encoder = sqlenc.Encoder(spec).fit(frame[:30])
encoder.update(frame[30:])
print(json.dumps([*found, encoder.transform(frame)["shop_spread"].tolist()]))
"""
# Each scheme, and whether under it the row at time `now` sees one at time `then`.
SEES = [
    ({"fold_column": "tick"}, lambda now, then: then != now),
    ({"scheme": "holdout", "time": "tick", "cutoff": 14}, lambda now, then: then < 14 <= now),
    ({"scheme": "expanding", "time": "tick", "delay": 1, "window": 9}, lambda now, then: now - 10 <= then < now - 1),
    ({"scheme": "in_sample"}, lambda now, then: True),
]


def spreads(frame, sees):
    for row in frame.itertuples():
        visible = frame[[sees(row.tick, tick) for tick in frame["tick"]]]
        own = visible["price"][visible["shop"] == row.shop]
        yield (own.max() - own.min()) / visible["price"].mean()


def test_the_page_is_enough_to_add_an_encoder_with_new_measures(tmp_path):
    def change(name, edit):
        (tmp_path / name).write_text(edit((tmp_path / name).read_text()))

    for folder in ("sqlenc", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    code = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
    (tmp_path / "sqlenc/encoders/spread.py").write_text(code["python"])
    change("templates/encoders/formulas.sql", lambda text: text + code["jinja"])
    listed = "from sqlenc.encoders.spread import Spread\nAnyEncoding = (Spread |"
    change("sqlenc/encoders/__init__.py", lambda text: text.replace("AnyEncoding = (", listed))

    frame = samples.sample().fillna({"shop": "none"})
    frame.to_pickle(tmp_path / "rows.pickle")
    specs = [
        samples.spec(training, "regression", None, [{"type": "spread", "columns": "shop"}]) for training, _ in SEES
    ]
    command = [sys.executable, "-c", RUN_SPREAD]
    printed = subprocess.check_output(command, input=json.dumps(specs), cwd=tmp_path, text=True)
    for found, (_, sees) in zip(json.loads(printed), [*SEES, SEES[-1]], strict=True):
        assert_close(found, list(spreads(frame, sees)))
