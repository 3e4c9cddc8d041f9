"""Spells jobs as the files that dbt reads: a SELECT for each model, and schema.yml."""

import re
from collections.abc import Iterator, Mapping

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.names import MAX_BYTES, Namer, comment, identifier, shorten
from sqlenc.compiler.plan import ROWS, SOURCE, Select, ref
from sqlenc.dbt.jobs import Job
from sqlenc.dbt.nodes import FIT, NOW, OUTPUT, Field, Node, Test
from sqlenc.dbt.text import inert, yaml

_LONGEST = MAX_BYTES - len("__dbt_backup")  # dbt adds that to a table's name while it replaces the table
_OUTPUTS = {"fit": "train", "score": "scored"}
_FOLDERS = {
    "output": "",
    "fitted": "fitted/",
    "scratch": "steps/",
    "checks": "checks/",
    "audit": "checks/",
}


def model_stem(name: str) -> str:
    """A spec's name, as it starts the names of its tags and its two outputs."""
    return identifier(name, _LONGEST - len("_scored"))


class Writer:
    """The files of one spec. `relations` has, by job, the ref() or source() call for the rows that it is given."""

    def __init__(self, name: str, d: Dialect, jobs: list[Job], relations: Mapping[str, str]) -> None:
        self.d, self.jobs, self.relations, self.macros = d, jobs, relations, d.sql.models
        self.stem, self._prefix = model_stem(name), identifier(name, 24)
        self._fitted = {node.name for job in jobs for node in job.nodes if node.role == "fitted"}
        self._test_names = Namer()

    def files(self, notes: list[str]) -> dict[str, str]:
        """The text of each file, by its path. `notes` are added to the descriptions of the outputs."""
        files, entries = {}, []
        nodes = [(job, node) for job in self.jobs for node in job.nodes]
        for job, node in sorted(nodes, key=lambda pair: list(_FOLDERS).index(pair[1].role)):
            description = " ".join([node.description, *(notes if node.role == "output" else ())])
            files[f"{_FOLDERS[node.role]}{self.name(job, node.name)}.sql"] = self._model(job, node, description)
            entries.append(self._entry(self.name(job, node.name), description, node))
        return files | {"schema.yml": yaml({"version": 2, "models": entries})}

    def name(self, job: Job, node: str) -> str:
        """A model's name. No stem has a double underscore, so those of two specs never meet."""
        if node == OUTPUT:
            return f"{self.stem}_{_OUTPUTS[job.name]}"
        return shorten(f"{self._prefix}__{node if node in self._fitted else f'{job.name}_{node}'}", _LONGEST)

    def _spelled(self, job: Job, name: str) -> str:
        if name == NOW:
            return str(self.macros.now)
        if name == SOURCE:
            return str(self.macros.given(self.relations[job.name]))
        return str(self.macros.own(self.name(job, name)))

    def _model(self, job: Job, node: Node, description: str) -> str:
        config = {name: repr(value) for name, value in self._config(job, node)}
        after = [self.name(job, name) for name in node.after]
        return f"{self.macros.model(inert(comment(description)), config, after, self._select(job, node))}\n"

    def _select(self, job: Job, node: Node) -> str:
        tables = {name: self._spelled(job, name) for name in node.select.refs}
        if not (job.increment and node.role == "output"):
            return node.select.resolve(tables.__getitem__, inert)
        fit, fitted_at = self._spelled(job, FIT), inert(job.increment.fitted_at)
        rows = SOURCE if SOURCE in tables else ROWS
        tables[rows] = self.macros.unscored(tables[rows], inert(job.increment.key[0]), fit, fitted_at)
        return str(self.macros.stamped(node.select.resolve(tables.__getitem__, inert), fit, fitted_at))

    def _materialized(self, job: Job, node: Node) -> str:
        if node.role == "output" and job.increment:
            return "incremental"
        return "ephemeral" if node.role == "audit" and self.d.nests_with else "table"

    def _config(self, job: Job, node: Node) -> Iterator[tuple[str, object]]:
        kind = self._materialized(job, node)
        yield "materialized", kind
        if job.increment and kind == "incremental":
            yield "unique_key", list(job.increment.key)
            yield "on_schema_change", "fail"
        yield "tags", [f"sqlenc_{job.name}", f"{self.stem}_{job.name}"]
        if kind == "ephemeral":
            return
        if self.d.settings:
            yield "pre_hook", [inert(setting) for setting in self.d.settings]
        hooks = list(self.d.resets)
        is_joined = node.role in ("fitted", "scratch")
        if is_joined and (tune := self.d.tune(ref(node.name), node.keys, f"{self.name(job, node.name)}_key")):
            hooks.insert(0, tune)
        if hooks:
            yield "post_hook", [Select.parse(hook).resolve(lambda _: str(self.macros.this), inert) for hook in hooks]

    def _entry(self, model: str, description: str, node: Node) -> dict[str, object]:
        columns = {"columns": [self._column(model, field) for field in node.fields]} if node.fields else {}
        return {"name": model, "description": inert(description), **columns}

    def _column(self, model: str, field: Field) -> dict[str, object]:
        column: dict[str, object] = {"name": inert(field.name), "description": inert(field.description)}
        if field.quoted and (field.tests or not re.fullmatch(r"[a-z_][a-z0-9_]*", field.name)):
            column["quote"] = True
        if field.tests:
            column["data_tests"] = [self._test(model, field, test) for test in field.tests]
        return column

    def _test(self, model: str, field: Field, test: Test) -> dict[str, object]:
        """Tests are named, as the names that dbt makes up say little and can outgrow a table's."""
        what = field.name if test.kind == "zero" else f"{identifier(field.name)}_{test.kind}"
        named = {"name": self._test_names.claim(shorten(f"{model}__{what}"))}
        if test.kind != "zero":
            return {test.kind: named}
        config: dict[str, object] = {"severity": test.severity}
        if test.limit:
            config["where"] = self.d.sql.checks.above(field.name, test.limit)
        return {"accepted_values": {**named, "arguments": {"values": [0], "quote": False}, "config": config}}
