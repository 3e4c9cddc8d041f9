"""Runs dbt and sqlfluff on a project. They are slow to import, so each run is forked from a process that has them."""

import importlib.util
import json
import multiprocessing
import os
import pkgutil
import sys

import pytest

ADAPTERS = {"duckdb": "duckdb", "postgresql": "postgres"}
MODULES = ["dbt.cli.main", "sqlfluff.cli.commands", *(f"dbt.adapters.{name}" for name in ADAPTERS.values())]
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([*MODULES, "pytest"])


def _child(command, root, arguments):
    os.chdir(root)
    for name in [name for name in os.environ if name.startswith("DBT_")]:
        del os.environ[name]
    os.environ |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    with open("output.txt", "w") as output:
        os.dup2(output.fileno(), 1), os.dup2(output.fileno(), 2)
    sys.argv[1:] = arguments
    pkgutil.resolve_name(command)()


def _run(command, root, *arguments):
    """The exit code of a command, and what it printed."""
    if not all(importlib.util.find_spec(name) for name in ("dbt", "dbt.cli", "sqlfluff", *MODULES[2:])):
        give_up = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        give_up("needs dbt-core, dbt-duckdb, dbt-postgres and sqlfluff")
    process = PROCESSES.Process(target=_child, args=(command, root, arguments))
    process.start()
    process.join()
    return process.exitcode, (root / "output.txt").read_text()


def lint(root, *arguments):
    code, printed = _run("sqlfluff.cli.commands:cli", root, "lint", "--disable-progress-bar", *arguments)
    assert (code, "WARNING" in printed) == (0, False), printed


def dbt(root, *arguments, errors=()):
    """Run dbt, and give the result of each model and test by name. Only the models in `errors` may fail."""
    results = root / "target" / "run_results.json"
    results.unlink(missing_ok=True)
    options = ["--profiles-dir", ".", "--quiet", "--log-level-file", "none"]
    # Deprecations and other complaints about the project are errors; a test that warns is not one.
    options += ["--warn-error-options", '{"error": "all", "warn": ["LogTestResult", "RunResultWarning"]}']
    _, printed = _run("dbt.cli.main:cli", root, *arguments, *options)
    assert results.exists(), printed
    found = {each["unique_id"].split(".")[2]: each for each in json.loads(results.read_text())["results"]}
    assert having(found, "error") == set(errors), printed
    return found


def having(results, *statuses):
    return {name for name, found in results.items() if found["status"] in statuses}


def assert_green(results):
    assert having(results, "success", "pass") == set(results)


class Project:
    """A dbt project of someone else's, on an engine's default schema, which is also its source."""

    def __init__(self, engine, root):
        self.engine, self.root = engine, root
        if engine.name == "duckdb":
            output = {"path": engine.db, "schema": "main"}
        else:
            output = {"host": "127.0.0.1", "port": engine.port, "dbname": engine.database, "schema": "public"}
            output |= {"user": "postgres", "password": ""}
        self.source = output["schema"]
        profile = {"target": "test", "outputs": {"test": {"type": ADAPTERS[engine.name], "threads": 1, **output}}}
        (root / "profiles.yml").write_text(json.dumps({"host": profile}))
        flags = {"send_anonymous_usage_stats": False, "use_fast_test_edges": True}
        (root / "dbt_project.yml").write_text(json.dumps({"name": "host", "profile": "host", "flags": flags}))

    def export(self, name, spec, sample, train, *scores, **options):
        from sqlenc.dbt import export

        train, *score = (f"{self.source}.{table}" for table in (train, *scores))
        options = {"out": self.root / "models", "dialect": self.engine.name} | options
        return export(spec | {"name": name}, sample, train=train, score=score, **options)

    def run(self, *arguments, **expected):
        return dbt(self.root, *arguments, **expected)

    def replace(self, table, frame):
        self.engine.query(f"drop table if exists {table}")
        self.engine.put(frame, table)

    def manifest(self):
        nodes = json.loads((self.root / "target" / "manifest.json").read_text())["nodes"]
        return {node["name"]: node for node in nodes.values()}
