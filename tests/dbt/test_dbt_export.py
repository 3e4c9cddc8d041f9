"""What an export does to a folder. Nothing here runs dbt."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from jinja2 import Template
from ruamel.yaml import YAML

import samples
import sqlenc
from sqlenc.cli import commands
from sqlenc.dbt import export, folder
from sqlenc.dbt.text import inert, yaml

ROWS = pd.DataFrame({"id": range(8), "a": list("xxyyzzxy"), "b": list("pq") * 4, "y": [0, 1, 1, 0, 1, 0, 0, 1]})
SPEC = {"name": "clicks", "id": "id", "target": "y", "encoders": [{"type": "target", "columns": ["a", "b"]}]}
FEWER = SPEC | {"encoders": [{"type": "count", "columns": ["a"]}]}
TEXTS = ["{{ 1 }}", "{{{%{#", "{% endraw %}", "{\r\r\n", "no", "1_000", "a: b #c", " x ", 'a\\"', "\x85\u2028😀", "~"]


@pytest.fixture
def models(tmp_path):
    """The models folder of a dbt project."""
    (tmp_path / "dbt_project.yml").write_text("name: host\n")
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


def write(out, spec=SPEC, **options):
    return export(spec, ROWS, out=out, **{"train": "history", "score": "today"} | options)


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def sources(root):
    return [
        (path.parent.name, source["name"], table["name"])
        for path in sorted(root.rglob("sources.yml"))
        for source in YAML().load(path)["sources"]
        for table in source["tables"]
    ]


@pytest.mark.parametrize("text", [*TEXTS, " ".join(["a # b: c"] * 30), "two  spaces " * 30], ids=ascii)
def test_text_survives_yaml_and_jinja(text):
    reader = YAML(typ="safe", pure=True)
    reader.version = (1, 1)
    stored = reader.load(yaml({"models": [{"description": inert(f"{text}.")}, {"name": text}]}))["models"]
    assert Template(stored[0]["description"]).render() == f"{text}."
    assert stored[1]["name"] == text


def test_exporting_again_changes_nothing(models):
    assert write(models).changed
    before = contents(models)
    assert not write(models).changed
    write(models / "elsewhere")
    assert contents(models / "elsewhere") == before


def test_a_checkout_with_other_line_ends_is_current(models):
    for path in write(models).written:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert not write(models, check=True).changed


def test_only_the_specs_own_files_are_removed(models, tmp_path_factory):
    home = write(models).folder
    write(models, SPEC | {"name": "clicks_fit"})
    shutil.copy(home / "fitted" / "clicks__smoothing.sql", home / "fitted" / "my_copy.sql")
    (home / "notes.yml").write_text("version: 2\n")
    theirs = {
        name: text
        for name, text in contents(models).items()
        if name.startswith("clicks_") or "my_" in name or "notes" in name
    }
    assert home / "fitted" / "clicks__smoothing.sql" in write(models, FEWER, score=None).removed
    write(fresh := tmp_path_factory.mktemp("fresh"), FEWER, score=None)
    assert contents(models) == contents(fresh) | theirs


@pytest.mark.parametrize("obstacle", ["file", "link", "folder", "namesake", "parent"])
def test_what_is_in_the_way_stops_the_whole_export(models, obstacle):
    write(models, FEWER | {"name": "Clicks" if obstacle == "namesake" else "clicks"})
    path = models / "clicks" / "fitted" / "clicks__smoothing.sql"
    if obstacle == "file":
        path.write_text("select 1")
    elif obstacle == "link":
        path.symlink_to(models / "nowhere")
    elif obstacle == "folder":
        path.mkdir()
    elif obstacle == "parent":  # met only after other files have been written
        shutil.rmtree(models / "clicks" / "steps")
        (models / "clicks" / "steps").write_text("mine")
    before = contents(models)
    with pytest.raises(sqlenc.DataError, match="Nothing was changed" if obstacle == "parent" else "did not write"):
        write(models)
    assert contents(models) == before


def test_a_failure_while_files_are_moved_puts_the_old_ones_back(tmp_path):
    for name in ("a.sql", "b.sql"):
        (tmp_path / name).write_text("old")
    before = contents(tmp_path)
    with pytest.raises(FileNotFoundError):
        folder.apply(
            folder.Changes({tmp_path / "a.sql": "new", tmp_path / "c" / "d.sql": ""}, (tmp_path / "b.sql",) * 2)
        )
    assert contents(tmp_path) == before


def test_sources_are_declared_once_in_a_project(models):
    write(models, train="raw.history", score="raw.today")
    write(models, SPEC | {"name": "other"}, train="raw.history", score="raw.later")
    assert sources(models) == [("clicks", "raw", "history"), ("clicks", "raw", "today"), ("other", "raw", "later")]
    assert not write(models, train="raw.history", score="raw.today").changed

    (models / "mine.yaml").write_text("sources: [{name: raw, schema: landing, tables: [{name: history}]}]")
    with pytest.raises(sqlenc.DataError, match=r"mine\.yaml declares the source 'raw' without a table 'today'"):
        write(models, train="raw.history", score="raw.today")
    write(models, train="raw.history")
    write(models, SPEC | {"name": "other"}, train="theirs.history", declare_sources=False)
    assert sources(models) == []


def test_a_stand_alone_project_keeps_its_users_edits(tmp_path):
    write(tmp_path, project=True)
    (tmp_path / "profiles.yml").write_text("mine")
    write(tmp_path, SPEC | {"name": "target"}, project=True)
    assert (tmp_path / "profiles.yml").read_text() == "mine"
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["clicks", "target_models"]
    assert not write(tmp_path, project=True, check=True).changed


def test_a_spec_with_types_needs_no_sample(models):
    typed = SPEC | {"types": {"id": "integer", "a": "text", "b": "text", "y": "boolean"}}
    assert export(typed, out=models, train="history", dialect="postgresql").changed


def test_a_spec_with_every_option_refers_only_to_its_own_models(models):
    frame = samples.sample()
    spec = samples.spec("kfold", "multiclass", "copies") | {"name": "wide"}
    spec["encoders"] += samples.code_encoders()
    done = export(spec, frame, out=models, train="history", score="today", dialect="postgresql", incremental=True)
    names, used = [path.stem for path in done.written if path.suffix == ".sql"], set()

    class Relation(str):
        def render(self):
            return self

    for path in done.written:
        context = {"config": lambda **_: "", "is_incremental": lambda: True, "run_started_at": samples.START}
        Template(path.read_text()).render(ref=lambda name: used.add(name) or Relation(name), **context)
    assert len(set(names)) == len(names)
    assert used - set(names) == {"history", "today"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": "a.b.c"}, "not a dbt relation"),
        ({"train": "x') }}"}, "not a dbt relation"),
        ({"train": "clicks_train"}, "cannot read it"),
        ({"train": "rows.csv", "dialect": "postgresql"}, "only DuckDB"),
        ({"train": "it's.csv"}, "Rename the file"),
        ({"train": "rows.csv", "reading": sqlenc.Reading(null="NA")}, "reading options"),
        ({"score": None, "incremental": True}, "--score"),
        ({"spec": FEWER | {"id": None}, "incremental": True}, "`id`"),
        ({"score_sample": ROWS[["id", "a"]]}, "no column 'b'"),
        ({"score_sample": ROWS[["a", "b"]], "incremental": True}, "no column 'id'"),
        ({"spec": SPEC | {"id": None}}, "unique key"),
        ({"dialect": "mssql", "incremental": True}, "does not allow"),
        ({"max_unseen": 20}, "from 0 to 1"),
        ({"max_unseen": float("nan")}, "from 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused(models, options, message):
    with pytest.raises(sqlenc.SqlencError, match=message):
        write(models, **options)
    assert contents(models) == {}


def test_the_folder_must_suit_the_project(models):
    with pytest.raises(sqlenc.DataError, match="outside the model-paths"):
        write(models.parent)
    with pytest.raises(sqlenc.DataError, match="already a dbt project"):
        write(models.parent, project=True)


def test_check_fails_while_the_folder_is_stale(models, monkeypatch):
    monkeypatch.chdir(models.parent)
    ROWS.to_csv("rows.csv", index=False)
    YAML().dump(SPEC | {"encoders": [{"type": "one_hot", "columns": ["a"]}]}, models.parent / "spec.yml")

    def run(*more):
        return CliRunner().invoke(commands, ["dbt", "spec.yml", "rows.csv", "--out", "models", "--train", "t", *more])

    assert run("--check").exit_code == 1
    assert contents(models) == {}
    assert "Frozen into the models: the 3 categories of a" in run().stderr
    assert run("--check").exit_code == 0
    with (models / "clicks" / "clicks_train.sql").open("a") as file:
        file.write("limit 1")
    checked = run("--check")
    assert (checked.exit_code, checked.stdout) == (1, "")
    assert "clicks_train.sql" in checked.stderr
    assert "schema.yml" not in checked.stderr
