"""What schema.yml says of each model, and what the spec's `dbt` block adds to the outputs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.expressions import Expr, needs_of, sql
from sqlenc.compiler.facts import Kind
from sqlenc.compiler.names import Namer, identifier, shorten
from sqlenc.compiler.plan import Plan
from sqlenc.compiler.queries import Query, query_of
from sqlenc.compiler.requests import Seen
from sqlenc.compiler.schemes import scheme_for, training_scheme
from sqlenc.compiler.tables import Lookup
from sqlenc.compiling import Compiler
from sqlenc.dbt.checks import Fault
from sqlenc.dbt.text import inert
from sqlenc.errors import suggest
from sqlenc.spec.dbt import DbtColumn, DbtOutput

Properties = dict[str, Any]

_FITTED = {
    "feature": "The column or the cross that the row is about.",
    "variant": "The options that the row is for.",
    "moment": "The time; dates are microseconds since 1970.",
    "fingerprint": "The version of the spec that was fitted.",
    "fitted_at": "When the dbt run that made the fit started, as text.",
}
_CATEGORY = "The feature's value, which may be NULL. A feature uses one such column for each of its own."
_ADDING = ("tags", "pre_hook", "post_hook")


def merged(*configs: Mapping[str, Any]) -> Properties:
    """As in dbt, later settings win, but tags, hooks and meta add up."""
    result: Properties = {}
    for name, value in (pair for config in configs for pair in config.items()):
        if name.replace("-", "_") in _ADDING:
            name = name.replace("-", "_")
            value = [*result.get(name, ()), *(value if isinstance(value, list) else [value])]
        elif name == "meta" and isinstance(value, dict):
            value = result.get(name, {}) | value
        if value or name not in (*_ADDING, "meta"):
            result[name] = value
    return result


def _accepts(name: str, values: Sequence[object], config: Properties, **more: str) -> Properties:
    """Tests are named, as the names that dbt makes up say little and can outgrow a table's."""
    arguments = {"values": list(values), "quote": isinstance(values[0], str)}
    return {"accepted_values": {"name": shorten(name), **more, "arguments": arguments, "config": config}}


def faults(model: str, found: Sequence[Fault], d: Dialect) -> Properties:
    """A failing test reports the column's own number: rows at fault, or a percentage."""

    def test(fault: Fault) -> Properties:
        config = {"severity": "warn" if fault.warns else "error"}
        config["fail_calc"] = d.sql.checks.reported(fault.limit is not None)
        if fault.limit is None:
            return _accepts(f"{model}__{fault.name}", [0], config)
        config |= {"where": d.sql.checks.above(fault.name, fault.limit), "warn_if": f"> {int(100 * fault.limit)}"}
        return _accepts(f"{model}__{fault.name.replace('_unseen_share', '_unseen_percent')}", [0], config)

    return {"columns": [{"name": x.name, "description": inert(x.description), "data_tests": [test(x)]} for x in found]}


def steps(model: str, parts: Sequence[str], failures: Mapping[str, str], d: Dialect) -> Properties:
    tests = [
        _accepts(f"{model}__{name}", parts, {"where": d.sql.models.among([name])}, description=inert(message))
        for name, message in failures.items()
    ]
    about = f"The step that the row is from: {', '.join(parts)}." + " A check that fails adds one." * bool(tests)
    return {"columns": [{"name": "part", "description": about} | ({"data_tests": tests} if tests else {})]}


def fitted(compiler: Compiler, parts: Sequence[str], columns: Sequence[str], spec_column: str) -> Properties:
    about = {"part": f"The fitted table that the row is from: {', '.join(parts)}."}
    about |= {spec_column: "Always 1. Scoring reads it, and so fails on a fit of another version of the spec."}
    about |= {name: _CATEGORY for name in columns if "category" in name} | _FITTED
    about |= {measure.name: measure.description for measure in compiler.planner().stats.measures}
    names = ["part", spec_column, *columns, "fingerprint", "fitted_at"]
    return {"columns": [{"name": name, "description": inert(about[name])} for name in names if name in about]}


@dataclass(frozen=True)
class Outputs:
    """The training rows or the scored ones, as the spec's `dbt` block wants them."""

    compiler: Compiler
    plan: Plan
    training: bool
    stamped: bool = False  # whether each row names the fit that encoded it

    @cached_property
    def _blocks(self) -> list[DbtOutput]:
        block = self.compiler.spec.dbt
        return list(filter(None, [block, block.train if self.training else block.scored])) if block else []

    def _last(self, option: str, parts: Sequence[object] | None = None) -> Any:
        given = (getattr(each, option) for each in reversed(self._blocks if parts is None else parts))
        return next((value for value in given if value is not None), None)

    def _given(self, name: str) -> list[DbtColumn]:
        return [each for block in self._blocks for key, each in block.columns.items() if key.lower() == name.lower()]

    @cached_property
    def columns(self) -> dict[str, tuple[Kind, str]]:
        """The kind and the description of each."""
        compiler, fold = self.compiler, self.compiler.dialect.fold
        source, values = compiler.source, {column.name: output.value for column, output in compiler.outputs.items()}
        about = dict.fromkeys(source.derived, "Derived by the spec.") | dict.fromkeys(self._ids, "The row's id.")
        found = {name: (source.columns[name], about.get(name, "Passed on unchanged.")) for name in self.plan.kept}
        for column in self.plan.columns:
            basis = _basis(compiler, values[column.name], training=self.training)
            noise = " Noise is added." * bool(
                self.training and getattr(compiler.spec.encoders[column.encoder], "noise", 0)
            )
            found[fold(column.name)] = column.kind, f"{column.description} {basis}{noise}"
        if self.stamped:
            about_stamp = "Which fit encoded the row: the time at which its dbt run started."
            found[fold(Namer(found).claim("fitted_at"))] = "text", about_stamp
        return found

    @property
    def _ids(self) -> list[str]:
        find = self.compiler.source.require if self.stamped else self.compiler.source.find
        return list(filter(None, map(find, self.compiler.spec.ids)))

    @property
    def checks_ids(self) -> bool:
        """Whether a bad id must be found before the rows are written, as `unique` would be too late or cannot tell."""
        ids = self.compiler.spec.ids
        return len(self._ids) == len(ids) > 0 and bool(self.stamped or ids[1:] or self.compiler.spec.sparse)

    @property
    def stamp(self) -> str:
        return str(self.compiler.dialect.quote(list(self.columns)[-1]))

    def _type(self, name: str) -> str:
        return str(
            self._last("data_type", self._given(name)) or self.compiler.dialect.sql.models.type(self.columns[name][0])
        )

    def _is_cast(self, name: str) -> bool:
        """Under a contract, numbers and text take the types that it lists. A cast could move a time."""
        is_plain = self.columns[name][0] in ("integer", "float", "text") and not self._last(
            "data_type", self._given(name)
        )
        return bool(self._last("contract") and is_plain)

    @property
    def cast(self) -> list[str]:
        return list(filter(self._is_cast, self.plan.kept))

    def _value(self, table: str, name: str) -> str:
        d = self.compiler.dialect
        return str(d.sql.models.column(table, d.quote(name), self._type(name) if self._is_cast(name) else None))

    def select(self, fit: Expr | None = None) -> Expr:
        assert self.plan.result
        result, quote = query_of(self.plan.result).select, self.compiler.dialect.quote
        if not (self.stamped or self._last("contract")):
            return result
        values = {quote(name): self._value("encoded", name) for name in self.columns}
        values |= {self.stamp: "fit.fitted_at"} if self.stamped else {}
        joins = [sql.select.cross_join(fit, "fit")] if self.stamped else []
        return sql.select.rows(Query("output_rows", "", result), "encoded", joins, values)

    def key(self, *, whole: bool) -> list[str]:
        """The id; the `whole` key of a sparse output also has the bucket."""
        bucket = list(self.columns)[len(self.plan.kept) :][: int(whole and bool(self.compiler.spec.sparse))]
        return [inert(self.compiler.dialect.quote(name)) for name in (*self._ids, *bucket)]

    def same_id(self) -> list[tuple[str, str]]:
        return [(inert(self.compiler.dialect.quote(name)), inert(self._value("candidate", name))) for name in self._ids]

    def properties(self, model: str, summary: str, notes: Sequence[str]) -> Properties:
        spec, blocks = self.compiler.spec, self._blocks
        for name in (name for block in blocks[1:] for name in block.columns):
            if name.lower() not in map(str.lower, self.columns):
                at = ("dbt", "train" if self.training else "scored", "columns", name)
                raise spec.fault(at, f"{model} has no such column. {suggest(name, self.columns)}")
        config = merged(*(each for block in blocks[1:] for each in (block.config, {"meta": block.meta})))
        config |= {"access": self._last("access")} if self._last("access") else {}
        config |= {"contract": {"enforced": True}} if self._last("contract") else {}
        frozen = [f"Frozen at export: {'; '.join(notes)}."] * bool(notes)
        found = {"description": inert(" ".join([summary, *frozen])), "config": config, **_tests([], blocks)}
        return found | {"columns": list(self._columns(model))}

    def _columns(self, model: str) -> Iterator[Properties]:
        ids, namer = self._ids, Namer()
        for name, (_, description) in self.columns.items():
            given = self._given(name)
            kinds = ["not_null", *["unique"] * (len(ids) == 1 and not self.compiler.spec.sparse)] if name in ids else []
            own = [{kind: {"name": namer.claim(shorten(f"{model}__{identifier(name)}_{kind}"))}} for kind in kinds]
            column = {"name": inert(name), "description": self._last("description", given) or inert(description)}
            tests, meta = _tests(own, given), merged(*({"meta": each.meta} for each in given))
            if tests or self._last("contract") or not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
                column["quote"] = True
            if self._last("contract") or self._last("data_type", given):
                column["data_type"] = self._type(name)
            yield column | ({"config": meta} if meta else {}) | tests


def _tests(own: list[Properties], blocks: Sequence[DbtOutput | DbtColumn]) -> Properties:
    tests = [*own, *(test for block in blocks for test in (*block.data_tests, *block.tests))]
    return {"data_tests": tests} if tests else {}


def _basis(compiler: Compiler, value: Expr, *, training: bool) -> str:
    """Which rows an encoded value comes from."""
    views = {each.view for each in needs_of(Seen, [value])} | {each.table.view for each in needs_of(Lookup, [value])}
    options = compiler.spec.training
    if views <= {"all"}:
        return "It uses no label."
    if not training and compiler.is_timed:
        later = "" if options.as_of == "row" else ", or of just after the last training row if that is earlier"
        return f"From the training rows, as of the row's time{later}."
    if not training:
        return f"From the training rows{', as of just after the last of them' * options.chronological}."
    scheme = scheme_for("rows" if views <= {"all", "rows"} else "labels", training_scheme(compiler.row.inputs))
    given = options.model_dump(exclude_defaults=True, exclude={"scheme", "delay", "window", "as_of"})
    if options.scheme == "kfold" and not options.fold_column:
        given = {"folds": options.folds} | given
    spelled = ", ".join([options.scheme, *(f"{name}: {each}" for name, each in given.items())])
    return f"From {scheme.about}{', the row itself included' * (options.scheme == 'in_sample')} ({spelled})."
