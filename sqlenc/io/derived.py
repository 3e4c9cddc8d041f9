"""Puts a spec's derived columns beside the rows of a source, and leaves out the rows that `where` does."""

from collections.abc import Mapping
from dataclasses import replace

from sqlenc.compiler.derived import Derivation, Edges
from sqlenc.compiler.facts import Facts, Kind, Source
from sqlenc.compiler.inputs import NUMERIC, Inputs
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines.base import Subquery
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, listed, suggest
from sqlenc.io.snapshot import copied
from sqlenc.spec import Spec


def derive(work: Workspace, spec: Spec, source: Source, facts: Facts | None, *, scoring: bool) -> Source:
    """Changes the workspace's source. Without the `facts` of a model, the edges of bins are learned."""
    wanted = spec.derivation(scoring=scoring, source=source)
    for target in () if facts or scoring else spec.roles.targets:
        refuse_leak(spec, target, source)
    if facts:
        typed = [*filter(wanted.reads, facts.kinds), *(() if scoring else (*spec.ids, *facts.labels))]
        source = _as_fitted(work, source, {name: facts.kinds[name] for name in typed})
    if not wanted:
        return source
    check_names(spec, wanted, source)
    if early := wanted.before_bins:
        source = early.added_to(source, facts.kinds if facts else {}, {})
        source = (
            _with_sql(work, spec, early, source, facts, scoring) if early.has_sql else _wrapped(work, early, source, {})
        )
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


def refuse_leak(spec: Spec, target: str, source: Source, fix: str = "remove it") -> None:
    """If a target is made from one column alone, that holds the label. Earlier rows' values may still be summed up."""
    origins = list(filter(Derivation.of(spec.derive, [target]).reads, source.columns))
    for place, encoding in enumerate(spec.encoders if len(origins) == 1 else ()):
        keys = [name for path in (*encoding.paths, encoding.other_columns) for name in path]
        summed = [name for name in encoding.measured if name.casefold() != target.casefold()]
        for name in keys if spec.training.chronological else keys + summed:
            if name.casefold() == origins[0].casefold() or Derivation.of(spec.derive, [name]).reads(origins[0]):
                leak = f"the target {target!r} is made from {origins[0]!r}, so {name!r} would hand over the label"
                raise spec.fault(("encoders", place), f"{leak}; {fix}")


def _as_fitted(work: Workspace, source: Source, kinds: Mapping[str, Kind]) -> Source:
    """In a file or a frame, a column without values has no type of its own. SQL and tables need the fitted one."""
    d, table = work.d, work.refs[SOURCE]
    fitted = {found: kind for name, kind in kinds.items() if (found := source.find(name))}
    others = [name for name, kind in fitted.items() if kind != source.columns[name]]
    if not work.session.is_local:  # other engines have their own names for the other types
        others = [name for name in others if fitted[name] in ("text", *NUMERIC)]
    if not (source.position and others):
        return source
    counts = work.ask(d.sql.survey.measured(ref(SOURCE), [d.count(d.sql.values.column(name)) for name in others]))[0]
    empty = {name: fitted[name] for name, count in zip(others, counts, strict=True) if not count}
    if empty:
        values = {
            d.quote(name): d.sql.derived.nothing(empty[name]) if name in empty else d.sql.values.column(name)
            for name in work.session.types(table)
        }
        work.refs[SOURCE] = Subquery((), SOURCE, d.sql.select.rows(table.sql(d), "source", [], values))
    return replace(source, columns={**source.columns, **empty})


def _wrapped(work: Workspace, wanted: Derivation, source: Source, edges: Edges) -> Source:
    work.refs[SOURCE] = Subquery((), SOURCE, wanted.select(work.refs[SOURCE].sql(work.d), source, edges, work.d))
    return source


def _with_sql(
    work: Workspace, spec: Spec, wanted: Derivation, source: Source, facts: Facts | None, scoring: bool
) -> Source:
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
        for name in filter(trials.get(at, wanted).reads, facts.taken if facts else ()):
            if not source.find(name):
                raise spec.fault(at, f"{source.label} has no column {name!r}, which this reads; add it") from None
        # One stray cell makes a file's column of numbers text, and the engine's message does not say which column.
        texts = [name for name, kind in source.columns.items() if kind == "text" and trials.get(at, wanted).reads(name)]
        fix = f"It reads {listed(map(repr, texts))} as text. Correct the values or the SQL" if texts else "Correct it"
        raise spec.fault(at, f"{str(error).rstrip('.')}. {fix}; it is run as written, in {d.name}'s own SQL") from None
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
