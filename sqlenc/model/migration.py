"""Reads a model of format 1, which has tables for each column, as the stacks of today's format.

Nothing is written, so scoring needs no more rights than it did. The next update stores the model in today's format.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.names import Namer, crossed, identifier
from sqlenc.compiler.plan import ref
from sqlenc.compiler.queries import Key
from sqlenc.compiler.requests import ALL_ROWS, Grouping
from sqlenc.compiler.stacks import keys_of
from sqlenc.compiling import Compiler
from sqlenc.encoders.counts import BinCount
from sqlenc.encoders.hashing import Hash
from sqlenc.encoders.joint import Effects, Joint


def upgrade_manifest(body: dict[str, Any]) -> None:
    """In format 1 a row of weight w was w copies of itself, and numbers were keyed as the engine cast them."""
    if weight := body["spec"].get("weight"):
        body["spec"]["weight"] = {"column": weight, "counts": True}
    label = body["facts"].pop("label")
    body["facts"]["labels"] = {body["spec"]["target"]["column"]: label} if label else {}
    body["spec"]["history"], body["facts"]["is_timed"] = "none", False
    body["facts"]["exact_numbers"], body["layout"] = False, 1


@dataclass(frozen=True)
class _Part:
    """One table of format 1, as a part of a stack."""

    table: str
    group: Grouping
    keys: dict[str, str]  # its key columns, by their names in the stack
    variant: str | None = None


class Format1:
    """The stacks that a model's `tables` stand for. What follows from them, such as m, is worked out when needed."""

    def __init__(self, compiler: Compiler, tables: Mapping[str, tuple[str, ...]]) -> None:
        self._planner, self._tables, namer = compiler.planner(), tables, Namer()
        self._columns: dict[str, list[str]] = defaultdict(list)
        self._parts: dict[str, list[_Part]] = defaultdict(list)
        names: dict[Grouping, str] = {}
        for group, wanted in _groups(compiler):
            names[group] = names.get(group) or namer.claim(identifier(wanted, 40))
        stats, steps = self._planner.stats, Namer()
        for stack in ("stats", "history", "recent"):
            self._columns[stack] = ["moment"] * (stack == "history") + [measure.name for measure in stats.measures]
            for group in stats.groups:
                self._add(stack, f"{stack}_{names[group]}", group)
        for query in self._planner.model:
            self._columns.setdefault(query.name, list(query.columns))
        self._held: dict[str, list[str]] = {}
        for lookup in self._planner.lookups:
            table = lookup.table
            if table.name in ("codes", "quantiles", "rare_quantiles", "effects"):
                suffix = compiler.row.outcomes[table.outcome].suffix if isinstance(table, Effects) else ""
                step = steps.claim(f"{table.name}{suffix}_{names[lookup.group]}")
                group = lookup.group if table.by_category else replace(lookup.group, keys=())
                self._add(table.name, step, group, table.variant if table.name in stats.varied else None)
                self._held[step] = list(getattr(table, "columns", self._columns[table.name]))

    def _add(self, stack: str, table: str, group: Grouping, variant: str | None = None) -> None:
        if table in self._tables:
            keys = dict(zip((key.column for key in group.keys), self._tables[table], strict=False))
            self._parts[stack].append(_Part(table, group, keys, variant))

    def _select(self, stack: str, part: _Part, keys: tuple[Key, ...]) -> Expr:
        columns = self._columns[stack]
        held = part.keys | {name: name for name in self._held.get(part.table, columns)}
        return sql.stacks.padded(ref(part.table), part.group.name, part.variant, keys, columns, held)

    def stacks(self) -> dict[str, Expr]:
        """The SELECT of each."""
        found = {"origin": sql.select.everything(ref("origin_overall"))} if "origin_overall" in self._tables else {}
        for stack, parts in self._parts.items():
            is_of_measures = stack in ("stats", "history", "recent")
            keys = self._planner.stats.keys if is_of_measures else keys_of(part.group for part in parts)
            found[stack] = sql.select.union([self._select(stack, part, keys) for part in parts])
        return found

    def stats(self, group: Grouping) -> Expr:
        """The SELECT of one feature's part of `stats`."""
        return self._select("stats", next(part for part in self._parts["stats"] if part.group == group), group.keys)


def _groups(compiler: Compiler) -> Iterator[tuple[Grouping, str]]:
    """Each group and what its tables were named for, in the order that settled a clash of names."""
    inputs = compiler.row.inputs
    yield ALL_ROWS, "overall"
    for place, encoding in enumerate(compiler.spec.encoders):
        features, parents = encoding.features(place), encoding.other_columns
        if isinstance(encoding, Hash) and not encoding.tokens and encoding.layout != "wide":
            features = features if encoding.layout == "index" and compiler.dialect.hashes_distinct else []
        if isinstance(encoding, Joint):
            features.sort(key=lambda feature: compiler.facts.vocabularies[feature.id].size)
        for feature in features:
            levels = [parents[start:] for start in reversed(range(len(parents)))]
            for path in [feature.columns, *levels, feature.columns + parents]:
                yield inputs.grouping(path), crossed(path)
            if isinstance(encoding, BinCount) and encoding.sketch:
                for at in range(encoding.sketch.depth):
                    name = f"{identifier(crossed(feature.columns))}_sketch_{at}"
                    yield encoding.sketch.grouping(inputs, feature.columns, at), name
