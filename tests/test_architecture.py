"""The structure that docs/architecture.md describes is the one that the code has."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import reference
import samples
from harness import assert_close

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text()
SOURCES = [
    path for path in sorted((ROOT / "sqlenc").rglob("*.py")) if path.parent.name != "sqlenc" or path.stem[0] != "_"
]


def test_sql_stays_in_the_templates():
    statement = re.compile(
        r"(?s)^\s*(select\s.*\bfrom\s|(create|drop|alter) table\s|insert into\s)|\bcase when\b|coalesce\("
    )
    found = [
        f"{path.name}:{node.lineno}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and statement.search(node.value)
    ]
    assert found == []


def test_compiling_needs_no_database_and_no_frames():
    code = (
        "import sys, sqlenc.compiler; print(*{'duckdb', 'numpy', 'pandas', 'pyarrow', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


RUN_LIFT = """
import json, sys, pandas, sqlenc
frame = pandas.read_pickle("rows.pickle")
specs = json.load(sys.stdin)
print(json.dumps([sqlenc.Encoder(spec).fit_transform(frame)["shop_lift"].tolist() for spec in specs]))
"""


def test_a_new_formula_takes_one_macro_and_one_class(tmp_path):
    def change(name, edit):
        (tmp_path / name).write_text(edit((tmp_path / name).read_text()))

    for folder in ("sqlenc", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    code = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
    change("templates/encoders/formulas.sql", lambda text: text + code["jinja"])
    change("sqlenc/encoders/target.py", lambda text: text + code["python"])
    change(
        "sqlenc/encoders/__init__.py",
        lambda text: text.replace("Histogram,", "Histogram, Lift,").replace("| Joint", "| Joint | Lift"),
    )

    frame = samples.sample()
    frame.to_pickle(tmp_path / "rows.pickle")
    lift = {"type": "lift", "columns": ["shop"], "min_count": 2}
    specs = [samples.spec(scheme, "regression", "copies", [lift]) for scheme in samples.SCHEMES]
    printed = subprocess.check_output(
        [sys.executable, "-c", RUN_LIFT], input=json.dumps(specs), cwd=tmp_path, text=True
    )
    mean = lift | {"type": "target", "smoothing": 1}
    for spec, found in zip(specs, json.loads(printed), strict=True):
        expected = reference.train(spec | {"encoders": [mean, mean | {"prefix": "centred", "center": True}]}, frame)
        means, centred = (expected[name].astype(float) for name in ("shop_target", "centred_target"))
        assert_close(found, means / (means - centred))
