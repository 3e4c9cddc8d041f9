"""The command line, as a user meets it."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

from engines import free_port
from sqlenc.cli import commands

SPEC = "id: id\ntarget: y\ntraining: {fold_column: f}\nencoders: [{type: target, columns: [c], smoothing: 0}]\n"
ROWS = "id,f,c,y\n1,0,a,2\n2,1,a,6\n3,1,b,10\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQLENC_DB", raising=False)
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


@pytest.mark.parametrize("command", ["init", "fit", "transform", "update", "report", "sql", "dbt", "copy", "check"])
def test_help_has_an_example(command):
    assert f"  sqlenc {command} " in run(f"{command} --help").stdout.split("Example")[1]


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
