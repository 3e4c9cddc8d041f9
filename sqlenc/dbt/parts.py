"""Several of a plan's tables as the parts of one, since dbt replaces only one table at a time."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.facts import Kind
from sqlenc.compiler.names import Namer
from sqlenc.compiler.plan import SOURCE
from sqlenc.compiler.queries import Query
from sqlenc.compiling import Compiler
from sqlenc.dbt.targets import duckdb_like
from sqlenc.engines import connect
from sqlenc.engines.base import Table
from sqlenc.errors import SpecError


@dataclass(frozen=True)
class Parts:
    """Where each step's columns lie. Those of one name and kind share a column."""

    places: Mapping[str, Mapping[str, str]]  # by step and by its own column
    kinds: Mapping[str, Kind]

    @classmethod
    def of(cls, compiler: Compiler, steps: Collection[str]) -> "Parts":
        namer, shared = Namer(["part", "fingerprint", "fitted_at"]), dict[tuple[str, Kind], str]()
        found = _columns(compiler, steps)
        for column in (column for step in steps for column in found[step].items()):
            shared[column] = shared.get(column) or namer.numbered(column[0])
        if len(shared) + 4 > (most := compiler.dialect.max_columns):
            raise SpecError(
                f"The fit would need {len(shared) + 4:,} columns in one table, and {compiler.dialect.name} allows "
                f"{most:,}. Split the spec into several."
            )
        places = {step: {name: shared[name, kind] for name, kind in found[step].items()} for step in steps}
        return cls(places, {place: kind for (_, kind), place in shared.items()})

    def columns(self, steps: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(place for step in steps for place in self.places[step].values()))

    def union(self, queries: Mapping[str, Query], spec_column: str) -> Expr:
        """All the queries' rows. One that is no step, such as a check, gives only its name."""
        selects: list[Expr] = []
        for name, query in queries.items():
            own = {place: column for column, place in self.places.get(name, {}).items()}
            selects.append(sql.models.part(name, query, spec_column, dict(self.kinds), own, not selects))
        return sql.select.union(selects)


def _columns(compiler: Compiler, steps: Collection[str]) -> dict[str, dict[str, Kind]]:
    """A plan does not list its steps' columns, so DuckDB runs the same steps on no rows."""
    d = duckdb_like(compiler.dialect)
    spec, source = compiler.spec, compiler.source
    bare = replace(compiler, spec=spec.model_copy(update={"keep": "none"}), source=replace(source, forms={}), dialect=d)
    types = {name: d.sql.models.type(source.columns[name]) for name in map(source.require, spec.training_columns)}
    found: dict[str, dict[str, Kind]] = {}
    with connect(None).session(write=True) as session:
        session.query(d.define_table(d.quote(f"_{SOURCE}"), types, False), "trying the steps")
        for step in bare.fit("table").steps:
            select = step.select.resolve(lambda name: d.quote(f"_{name}"))
            session.query(d.create_table(d.quote(f"_{step.name}"), select), f"trying the step {step.name}")
            if step.name in steps:
                found[step.name] = {
                    name: "text" if "char" in type_ else "integer" if "int" in type_ else "float"
                    for name, type_ in session.types(Table((), f"_{step.name}")).items()
                }
    return found
