"""Puts a spec's derived columns beside the rows of a source, and leaves out the rows that `where` does."""

from dataclasses import replace

from sqlenc.compiler.derived import Derivation, Edges
from sqlenc.compiler.facts import Facts, Source
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines.base import Subquery
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, suggest
from sqlenc.io.snapshot import copied
from sqlenc.spec import Spec


def derive(work: Workspace, spec: Spec, source: Source, facts: Facts | None, *, scoring: bool) -> Source:
    """Changes the workspace's source. Without the `facts` of a model, the edges of bins are learned."""
    wanted = spec.derivation(scoring=scoring, source=source)
    if not wanted:
        return source
    check_names(spec, wanted, source)
    if early := wanted.before_bins:
        source = early.added_to(source, facts.kinds if facts else {}, {})
        source = _with_sql(work, spec, early, source, scoring) if early.has_sql else _wrapped(work, early, source, {})
    if not wanted.bins:
        return source
    edges = facts.edges if facts else _learned(work, spec, wanted.bins, source)
    return _wrapped(work, wanted.bins, replace(wanted.bins.added_to(source, {}, edges), edges=edges), edges)


def check_names(spec: Spec, wanted: Derivation, source: Source) -> None:
    known = Source(source.label, dict(source.columns))
    for name, column in wanted.columns.items():
        if source.find(name):
            raise spec.fault(("derive", name), f"{source.label} already has a column {name!r}; choose another name")
        if column.origin and not known.find(column.origin):
            hint = suggest(column.origin, known.columns)
            raise spec.fault(("derive", name, "from"), f"{source.label} has no column {column.origin!r}. {hint}")
        known = replace(known, columns={**known.columns, name: "text"})


def _wrapped(work: Workspace, wanted: Derivation, source: Source, edges: Edges) -> Source:
    work.refs[SOURCE] = Subquery((), SOURCE, wanted.select(work.refs[SOURCE].sql(work.d), source, edges, work.d))
    return source


def _with_sql(work: Workspace, spec: Spec, wanted: Derivation, source: Source, scoring: bool) -> Source:
    """A user's SQL may be random, so it is run once, into a table. That table also tells its types."""
    d, session, names = work.d, work.session, list(wanted.columns)
    trials: dict[tuple[str, ...], Derivation] = {
        ("derive", name, "sql"): Derivation.of(wanted.columns, [name]) for name in names if wanted.columns[name].sql
    }
    trials |= {("where",): wanted} if wanted.where else {}
    try:
        for at in trials:
            session.query(
                d.sql.derived.no_rows(trials[at].select(work.refs[SOURCE].sql(d), source, {}, d)), "trying it"
            )
        at = at if len(trials) == 1 else ("derive",)
        _wrapped(work, wanted, source, {})
        copy = copied(work, work.refs[SOURCE], "derived", None, scoring=scoring)
    except DatabaseError as error:
        raise spec.fault(at, f"{error} Correct it; it is run as written, in {d.name}'s own SQL") from None
    work.refs[SOURCE] = copy or work.refs[SOURCE]
    if not (copy or session.is_local):
        return source
    written = [name for name in names if wanted.columns[name].sql]
    types = {name: held for name, held in session.types(work.refs[SOURCE]).items() if name in written}
    forms = {name: form for name, form in session.forms(work.refs[SOURCE]).items() if name in written}
    kinds = session.kinds(work.refs[SOURCE], types)
    return replace(source, columns={**source.columns, **kinds}, forms={**source.forms, **forms})


def _learned(work: Workspace, spec: Spec, bins: Derivation, source: Source) -> Edges:
    inputs, edges = Inputs(spec.roles, Facts({}), source, work.d), {}
    for name, column in bins.columns.items():
        if isinstance(column.bins, int):
            number = inputs.sql.values.key(*inputs.column(str(column.origin)), "float")
            weight = inputs.weight_sql if spec.roles.counts else None
            found = work.ask(inputs.sql.derived.edges(ref(SOURCE), number, weight, column.bins, column.special))
            edges[name] = tuple(sorted(float(edge) for (edge,) in found)[1:])
    return edges
