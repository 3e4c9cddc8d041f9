"""What an export does to a folder. Nothing here runs dbt."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from jinja2 import Template
from ruamel.yaml import YAML

import samples
import sqlenc
from sqlenc.cli import commands
from sqlenc.compiler.dialects import dialect_names, get_dialect
from sqlenc.dbt import export, export_again, folder
from sqlenc.dbt.layout import lay_out
from sqlenc.dbt.targets import one_model
from sqlenc.dbt.text import inert, yaml

FLIGHTS = Path(__file__).parents[2] / "examples" / "flights"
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
        for path in sorted(root.rglob("schema.yml"))
        for source in YAML().load(path).get("sources", ())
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


def test_a_whole_number_for_a_share_is_exported_the_same_again(models):
    (spec := models / "clicks.json").write_text(json.dumps(SPEC))
    ROWS.to_csv(sample := models / "rows.csv", index=False)
    export(spec, sample, out=models, train="history", score="today", max_unseen=1)
    assert [each.changed for each in export_again(models, check=True)] == [False]


def test_each_engine_gets_a_whole_key_for_a_sparse_table(models):
    spec = SPEC | {"encoders": [{"type": "hash", "columns": "a", "layout": "sparse"}]}
    home = write(models, spec, dialect="duckdb,trino", incremental=True).folder
    key = YAML().load(home / "schema.yml")["models"][-1]["config"]["unique_key"]
    for adapter, expected in {"duckdb": {'"id"'}, "trino": {'"id"', '"bucket"'}}.items():
        assert {Template(each).render(target={"type": adapter}) for each in key} == expected


def test_a_checkout_with_other_line_ends_is_current(models):
    for path in write(models).written:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert not write(models, check=True).changed


def test_only_the_specs_own_files_are_removed(models, tmp_path_factory):
    home = write(models).folder
    write(models, SPEC | {"name": "clicks_fit"})
    shutil.copy(home / "clicks_scored.sql", home / "my_copy.sql")
    (home / "notes.yml").write_text("version: 2\n")
    theirs = {
        name: text
        for name, text in contents(models).items()
        if name.startswith("clicks_") or "my_" in name or "notes" in name
    }
    assert home / "clicks_scored.sql" in write(models, FEWER, score=None).removed
    write(fresh := tmp_path_factory.mktemp("fresh"), FEWER, score=None)
    assert contents(models) == contents(fresh) | theirs


@pytest.mark.parametrize("obstacle", ["file", "link", "folder", "namesake"])
def test_what_is_in_the_way_stops_the_whole_export(models, obstacle):
    write(models, FEWER | {"name": "Clicks" if obstacle == "namesake" else "clicks"}, score=None)
    path = models / "clicks" / "clicks_scored.sql"
    if obstacle == "file":
        path.write_text("select 1")
    elif obstacle == "link":
        path.symlink_to(models / "nowhere")
    elif obstacle == "folder":
        path.mkdir()
    before = contents(models)
    with pytest.raises(sqlenc.DataError, match="did not write"):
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


class Relation(str):
    def render(self):
        return self


def rendered(path, adapter):
    """A model's words, as dbt would give them to an adapter."""
    context = {"is_incremental": lambda: True, "run_started_at": samples.START, "this": "this", "ref": Relation}
    return re.findall(r"[()]|[^\s()]+", Template(path.read_text()).render(target={"type": adapter}, **context))


def entries(done, adapter=""):
    text = (done.folder / "schema.yml").read_text().replace("{{ this }}", "this")
    found = YAML(typ="safe").load(Template(text).render(target={"type": adapter}))
    return {model["name"]: model for model in found["models"]}


def test_an_export_for_several_engines_is_each_ones_own(models):
    spec = samples.spec("window", "binary", encoders=[{"type": kind, "columns": "shop"} for kind in ("woe", "hash")])
    adapters = {"spark": "spark", "trino": "trino", "mssql": "sqlserver", "clickhouse": "clickhouse"}
    options = {"train": "history", "score": "today", "incremental": True}
    whole = export(spec, samples.sample(), out=models, dialect=list(adapters), **options)
    for dialect, adapter in adapters.items():
        alone = export(spec, samples.sample(), out=models / dialect, dialect=dialect, **options)
        for path in alone.folder.glob("*.sql"):
            assert rendered(whole.folder / path.name, adapter) == rendered(path, adapter)
        config = entries(whole, adapter)["model_scored"]["config"]
        assert config["incremental_strategy"] == ("merge" if dialect in ("spark", "trino") else "delete+insert")
        assert any(config["pre_hook"]) == (dialect == "clickhouse")


def test_a_line_break_in_a_literal_never_gets_a_choice_or_an_indent():
    lines = one_model({"a": ["select", "'x\ny'"], "b": ["select", "'x\nz'"]})
    assert "'x\nz'" in Template("\n".join(lines)).render(target={"type": "b"})


@pytest.mark.parametrize("dialect", dialect_names())
def test_the_layout_leaves_literals_and_names_alone(dialect):
    d = get_dialect(dialect)
    texts = ["a  (b, case\n  end", "it's  \\", "\\'  -- x", '"  `  ]  [', "from  x) " * 30]
    words = [spell(text) for text in texts for spell in (d.text, lambda x: d.quote(x.replace("\n", "")))]
    lines = lay_out(f"select f({', '.join(words)}) as x from t", d, str)
    assert len(lines) > 3
    assert [word for word in words if word not in "\n".join(lines)] == []


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql", "duckdb,postgresql"])
def test_exports_are_small(models, dialect):
    def size(done):
        return len(done.written), sum(path.read_text().count("\n") for path in done.folder.glob("*.sql"))

    options = {"out": models, "train": "raw.flights", "score": "raw.today", "dialect": dialect}
    files, lines = size(export(FLIGHTS / "flights.yml", FLIGHTS / "flights.csv", **options))
    assert files <= 8
    assert lines <= 450
    one = SPEC | {"encoders": [{"type": "target", "columns": "a", "smoothing": 10}]}
    assert size(write(models, one, dialect=dialect))[1] <= 150


def test_changing_the_columns_changes_no_files_name(models):
    before = set(write(models).written)
    joint = [{"type": "joint", "columns": ["a", "b"]}, {"type": "ordinal", "columns": "b"}]
    for spec in (FEWER, SPEC | {"encoders": joint}):
        assert not write(models, spec).removed
        assert set((models / "clicks").iterdir()) == before


def test_the_dbt_block_changes_neither_the_model_nor_the_fit(models):
    spec = sqlenc.Spec.load(SPEC | {"dbt": {"meta": {"owner": "risk"}}})
    assert "risk" not in sqlenc.Encoder(spec).fit(ROWS).model.to_json()
    write(models)
    done = write(models, spec)
    assert [path.name for path in done.written] == ["schema.yml"]
    assert {model["config"]["meta"]["owner"] for model in entries(done).values()} == {"risk"}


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
        ({"dialect": "duckdb,duckdb"}, "twice"),
        ({"dialect": "duckdb,postgres"}, "postgresql"),
        ({"train": "rows.csv", "dialect": "duckdb,postgresql"}, "only DuckDB"),
        ({"score": ["today", "today"]}, "twice"),
        ({"score": ["a", "b", "c"], "score_sample": [ROWS, ROWS]}, "one for each"),
        ({"on_refit": "keep"}, "Add --incremental"),
        ({"on_refit": "drop", "incremental": True}, "rescore or keep"),
        ({"spec": SPEC | {"dbt": {"columns": {"a_targit": {}}}}}, "dbt.columns.a_targit.*a_target"),
        ({"spec": SPEC | {"dbt": {"scored": {"columns": {"y": {}}}}}}, "clicks_scored has no such column"),
        ({"spec": SPEC | {"dbt": {"config": {"materialized": "view"}}}}, "cannot be set"),
        ({"spec": SPEC | {"dbt": {"config": {"alias": "x"}}}}, "one `alias`"),
        ({"spec": SPEC | {"dbt": {"contrct": True}}}, "contract"),
        ({"spec": SPEC | {"dbt": {"train": {"acess": "public"}}}}, "access"),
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


def run(*arguments, **environment):
    return CliRunner().invoke(commands, ["dbt", *arguments], env=environment)


@pytest.fixture
def files(models, monkeypatch):
    """A spec and its sample, in the current folder, which is the project's."""
    monkeypatch.chdir(models.parent)
    ROWS.to_csv("my rows.csv", index=False, sep="\t")
    YAML().dump(SPEC | {"encoders": [{"type": "one_hot", "columns": ["a"]}]}, models.parent / "spec.yml")
    return ["spec.yml", "my rows.csv", "--out", "models", "--train", "t", "--delimiter", "tab"]


def test_check_needs_no_flags_and_says_what_differs(models, files, monkeypatch):
    assert run(*files, "--check").exit_code == 1
    assert "Found no export" in run("--check").stderr
    assert contents(models) == {}
    more = ["--score", "a", "--score", "raw.b", "--incremental", "--on-refit", "keep", "--max-unseen", "0", "--null=-"]
    made = run(*files, *more, SQLENC_DB="postgresql://me:secret@127.0.0.1:1/shop")
    assert "Frozen into the models: the 3 categories of a" in made.stderr
    recorded = (models / "clicks" / "schema.yml").read_text()
    assert "--dialect postgresql" in recorded
    assert "secret" not in recorded

    monkeypatch.chdir(models)
    assert [run(*place, "--check").exit_code for place in ([], ["clicks"], ["../spec.yml"])] == [0, 0, 0]
    with (models / "clicks" / "clicks_train.sql").open("a") as file:
        file.write("limit 1")
    checked = run("--check")
    assert (checked.exit_code, checked.stdout) == (1, "")
    assert "clicks_train.sql" in checked.stderr
    assert "\n-limit 1\n" in checked.stderr
    assert "schema.yml" not in checked.stderr
    assert [run().exit_code, run("--check").exit_code] == [0, 0]
    assert "needs SPEC, --out and --train" in run("--incremental").stderr


def test_an_export_is_repeated_where_it_now_lies(models, files):
    run(*files)
    (models / "features").mkdir()
    (models / "clicks").rename(models / "features" / "clicks")
    (done,) = export_again()
    assert done.written == (Path("models/features/clicks/schema.yml"),)
    assert not (models / "clicks").exists()


def test_an_export_that_cannot_be_repeated_says_so(models, files):
    run(*files)
    path = models / "clicks" / "schema.yml"
    path.write_text(path.read_text().replace("--train", "--trian"))
    assert "damaged command" in run("--check").stderr
    write(models)
    assert "records no command" in run("--check").stderr
