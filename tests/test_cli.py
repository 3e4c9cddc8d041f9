"""The command line, as a user meets it."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc
from engines import free_port
from sqlenc.cli import commands

SPEC = "id: id\ntarget: y\ntraining: {fold_column: f}\nencoders: [{type: target, columns: [c], smoothing: 0}]\n"
ROWS = "id,f,c,y\n1,0,a,2\n2,1,a,6\n3,1,b,10\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQLENC_DB", raising=False)
    monkeypatch.delenv("SQLENC_SCHEMA", raising=False)
    Path("m.yml").write_text(SPEC)
    Path("rows.csv").write_text(ROWS)
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(commands, line, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_a_model_from_fit_to_drop():
    fitted = run("fit m.yml rows.csv --out train.parquet")
    assert list(pd.read_parquet("train.parquet")["c_target"]) == [6, 2, 2]
    assert (fitted.stdout, "sqlenc transform m SOURCE" in fitted.stderr) == ("", True)

    Path("new.csv").write_text("c\nb\nz\na\n")
    assert run("transform m new.csv --out -").stdout.split() == ["c_target", "10.0", "6.0", "4.0"]

    Path("more.csv").write_text("id,f,c,y\n4,0,b,14\n")
    assert "now has 4" in run("update m more.csv").stderr
    assert "skipped" in run("update m more.csv").stderr
    run("copy m --to other.duckdb")
    assert run("transform m new.csv --out - --db other.duckdb").stdout.split() == ["c_target", "12.0", "8.0", "4.0"]

    assert run("list").stdout.splitlines()[1].split()[:3] == ["m", "4", "1"]
    table = next(line.split()[1] for line in run("show m").stdout.splitlines() if line.startswith("stats "))
    with duckdb.connect("sqlenc.duckdb") as db:
        sums = db.sql(f"select category, label_sum from {table} where feature = 'c' order by 1").fetchall()
    assert sums == [("a", 8), ("b", 24)]
    assert "Did you mean 'm'" in run("show mm", 1).stderr
    run("drop m")
    with duckdb.connect("sqlenc.duckdb") as db:
        assert db.sql("show tables").fetchall() == []


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.replace(",c,", ",cc,"), "", "has no column 'c'. Did you mean 'cc'?"),
        (ROWS.replace("3,1,b", "2,1,b"), "", "'id' has duplicates, such as 2"),
        (ROWS.replace("3,1,b", ",1,b"), "", "'id' is NULL in 1 row (first in row 3)"),
        (ROWS.replace("10", "inf"), "", "'y' is infinite"),
        (ROWS.replace("10", "NA"), "", "'NA'"),
        (ROWS.replace("1,0,a", "1,1,a"), "", "falls in one fold"),
        ("id,f,c,y\n", "", "no rows"),
        (ROWS, "--memory-limit lots", "write it as 2GB"),
        (ROWS, "--db nowhere/m.duckdb", "Cannot open the DuckDB file"),
        (ROWS, "--db postgresql+psycopg://me:hunter2@127.0.0.1:{port}/x", "Cannot connect"),
        (ROWS, "--db me:hunter2@127.0.0.1/x", "as a URL"),
        (ROWS, "--db rows.csv", "rows.csv cannot hold models"),
        (ROWS, "--db new.parquet", "new.parquet cannot hold models"),
        (ROWS, "--db m.yml", "m.yml cannot hold models"),
        (ROWS, "--dialect nonsense", "There is no dialect 'nonsense'"),
        (ROWS, "--dialect postgresql", "cannot run in DuckDB"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, rows, options, message):
    Path("rows.csv").write_text(rows)
    result = run(f"fit m.yml rows.csv --out train.csv {options.format(port=free_port())}", 1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n"), "hunter2" in result.stderr) == ("", 1, False)
    assert sorted(os.listdir(folder)) == ["m.yml", "rows.csv"]


def test_only_overwrite_replaces_and_never_the_source():
    run("fit m.yml rows.csv --out train.csv")
    assert "already has a model 'm'" in run("fit m.yml rows.csv", 1).stderr
    assert "already exists" in run("transform m rows.csv --out train.csv", 1).stderr
    assert "is the source" in run("transform m rows.csv --out ./rows.csv --overwrite", 1).stderr
    assert "Was it encoded before" in run("transform m --out x.csv " + _with_c("train.csv"), 1).stderr
    run("transform m rows.csv --out train.csv --overwrite")
    assert (list(pd.read_csv("train.csv")["c_target"]), Path("rows.csv").read_text()) == ([4, 4, 10], ROWS)


@pytest.mark.parametrize(
    "line",
    [
        "{url}",
        "fit {url} rows.csv",
        "fit m.yml {url}",
        "fit m.yml rows.csv {url}",
        "fit m.yml rows.csv --out={url}",
        "fit m.yml rows.csv --out --db {url}",
        "fit m.yml rows.csv --schema {url} --verbose",
        "fit m.yml rows.csv --skip {url}",
        "sql m.yml rows.csv --table {url}",
        "show {url}",
    ],
)
@pytest.mark.parametrize("url", ["postgresql://me:hunter2@127.0.0.1/x", "mysql://127.0.0.1/x?password=hunter2"])
def test_a_url_in_the_wrong_place_is_not_repeated(line, url):
    result = CliRunner().invoke(commands, line.format(url=url), catch_exceptions=False)
    assert (result.exit_code > 0, "***" in result.output, "hunter2" in result.output) == (True, True, False)


def test_a_report_replaces_neither_the_models_nor_its_source():
    run("fit m.yml rows.csv --dialect duckdb")
    assert "part of the database" in run("report m --out sqlenc.duckdb --overwrite", 1).stderr
    assert "is the source" in run("report m rows.csv --out rows.csv --overwrite", 1).stderr
    run("report m rows.csv --out m.html")
    assert "<html" in Path("m.html").read_text()


def answer(line, code=0):
    return json.loads(run(f"{line} --json", code).stdout)


def test_json_tells_a_scheduler_what_happened():
    Path("more.csv").write_text("id,f,c,y\n4,0,b,14\n")
    assert answer("list") == []
    fitted = answer("fit m.yml rows.csv --out train.csv --keep 3")
    assert fitted | {"fitted_at": ""} == {
        **{"model": "m", "generation": 1, "rows": 3, "fitted_at": "", "columns": ["c_target"]},
        **{"out": "train.csv", "rows_written": 3},
    }
    updates = [answer("update m more.csv --batch monday") for _ in range(2)]
    assert [(each["changed"], each["rows_added"], each["generation"]) for each in updates] == [
        (True, 1, 2),
        (False, 0, 2),
    ]
    assert [answer("transform m more.csv --out scored --mode append")["rows_written"] for _ in range(2)] == [1, 0]
    shown = answer("show m")
    assert [(each["generation"], each["rows"]) for each in shown["generations"]] == [(2, 4), (1, 3)]
    assert (shown["keep"], shown["batches"][1]) == (3, {"rows": 1, "label": "monday"})
    assert {"2 (current)", "monday"} <= set(re.split(r"\s\s+|\n", run("show m").stdout))
    assert [answer("rollback m --to 1")["changed"] for _ in range(2)] == [True, False]
    assert answer("list") == [{key: fitted[key] for key in ("model", "generation", "rows", "fitted_at", "columns")}]
    assert "both use standard output" in run("transform m more.csv --out - --json", 2).stderr


def test_a_report_fails_on_the_flags_that_are_named():
    pd.DataFrame({"id": range(80), "f": [0, 0, 1, 1] * 20, "c": ["a", "b"] * 40, "y": [0, 5] * 40}).to_csv("rows.csv")
    Path("new.csv").write_text("c\n" + "a\n" * 40)
    run("fit m.yml rows.csv")
    found = answer("report m new.csv --fail-on unseen")
    assert ([each["flag"] for each in found["flags"]], found["figures"]["fresh_rows"]) == (["leak", "drift"], 40)
    assert "c: Drift." in run("report m new.csv --fail-on unseen --fail-on drift --out m.html", 1).stderr
    assert Path("m.html").exists()
    assert len(answer("report m --fail-on any", 1)["flags"]) == 1
    assert "Give those as SOURCE" in run("report m --fail-on drift", 2).stderr


@pytest.mark.parametrize("db", ["m.duckdb", "sqlite:///m.sqlite"])
def test_a_dry_run_says_what_would_happen_and_writes_nothing(folder, monkeypatch, db):
    def intents(line):
        return [f"{each['action']} {each['object']}" for each in answer(f"{line} --dry-run")["dry_run"]]

    monkeypatch.setenv("SQLENC_DB", db)
    assert intents("fit m.yml rows.csv --out t.csv") == [
        "read rows.csv, of 3 rows",
        "make the file t.csv",
        f"make generation 1 of 'm', in {db}",
    ]
    run("fit m.yml rows.csv --out train")
    run("fit m.yml rows.csv --overwrite")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert intents("fit m.yml rows.csv --out train --overwrite")[1:] == [
        "replace the table train",
        f"make generation 3 of 'm', in {db}",
        "replace generation 2 of 'm', as the model",
        "drop generation 1 of 'm'",
    ]
    assert not any("drop" in each for each in intents("update m rows.csv --keep 2"))
    assert intents("transform m rows.csv --out train --mode merge")[2] == "merge rows by id into the table train"
    assert intents("rollback m") == ["restore generation 1 of 'm'", "drop generation 2 of 'm'"]
    assert run("drop m --dry-run").stdout.count("drop") == 2
    assert "already has a model" in run("fit m.yml rows.csv --dry-run", 1).stderr
    assert "already exists" in run("transform m rows.csv --out train --dry-run", 1).stderr
    assert "has no column 'c'" in run("transform m train --out x --dry-run", 1).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    Path("new.csv").write_text("id,c\n1,a\n")
    assert "also has 'f', 'y'" in run("transform m new.csv --out train --mode merge --dry-run", 1).stderr


def test_the_schema_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("SQLENC_SCHEMA", "models")
    run("fit m.yml rows.csv")
    assert sqlenc.load("m").tables()["stats"].startswith("models.")
    assert answer("list --schema main") == []


@pytest.mark.parametrize("query", ["select * from raw.clicks", "SELECT c, y\nFROM a.b", "with t as (select 1) from t"])
@pytest.mark.parametrize("line", ["fit m.yml", "init"])
def test_a_query_is_not_a_source(line, query):
    assert "Save the query as a view" in run([*line.split(), query], 1).stderr


def test_a_fit_in_memory_does_not_say_how_to_score():
    assert "sqlenc transform" not in run("fit m.yml rows.csv --db :memory:").stderr


def test_a_table_is_called_one():
    assert "to the table features.train." in run("fit m.yml rows.csv --out features.train").stderr


def _with_c(path):
    pd.read_csv(path).assign(c="a").to_csv("again.csv", index=False)
    return "again.csv"


def test_the_database_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("SQLENC_DB", "sqlite:///models.sqlite")
    run("fit m.yml rows.csv")
    assert (Path("models.sqlite").exists(), Path("sqlenc.duckdb").exists()) == (True, False)


def test_verbose_prints_the_sql_and_its_times():
    stderr = run("fit m.yml rows.csv --verbose").stderr
    assert "group by c__key" in stderr
    assert "-- building stats took" in stderr


@pytest.mark.parametrize(
    "command", ["init", "fit", "transform", "update", "rollback", "report", "sql", "dbt", "copy", "check"]
)
def test_help_has_an_example(command):
    assert f"  sqlenc {command} " in run(f"{command} --help").stdout.split("Example")[1]


def test_help_cuts_no_summary_short():
    printed = subprocess.check_output(
        [sys.executable, "-m", "sqlenc", "--help"], text=True, env=os.environ | {"COLUMNS": "80"}
    )
    assert "..." not in printed.split("Commands:")[1]


def test_help_imports_nothing_heavy():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sqlenc", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in listing.stderr.splitlines()}
    assert imported & {"click", "duckdb", "jinja2", "pandas", "pydantic", "rich", "sqlalchemy"} == {"click"}


def test_progress_shows_on_a_terminal_only():
    command = [sys.executable, "-m", "sqlenc", "fit", "m.yml", "rows.csv", "--overwrite"]
    assert b"\x1b" not in subprocess.run(command, capture_output=True, check=True).stderr
    terminal, attached = pty.openpty()
    subprocess.run(command, stderr=attached, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"\x1b[" in os.read(terminal, 100_000)
    os.close(terminal), os.close(attached)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(folder, stop):
    with duckdb.connect("sqlenc.duckdb") as db:
        db.sql("create view endless as select i id, i % 2 f, i c, sin(i) y from range(1000000000000) t(i)")
    command = [sys.executable, "-m", "sqlenc", "fit", "m.yml", "endless", "--out", "train.csv", "--verbose"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if '"endless" as source' in line)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(stop)
        try:
            rest = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "Interrupted" in rest, "Traceback" in rest) == (130, True, False)
    assert sorted(os.listdir(folder)) == ["m.yml", "rows.csv", "sqlenc.duckdb"]
