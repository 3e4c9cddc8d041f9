"""Compiles for a table that is out of reach, from a sample of its rows or from the spec alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlenc.analysis.survey import survey
from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Facts, Form, Source
from sqlenc.compiling import Compiler
from sqlenc.engines import Database
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import SpecError, listed
from sqlenc.io.datafile import is_file
from sqlenc.io.derived import check_names, derive, refuse_leak
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows, column_uses, open_source
from sqlenc.model.location import ModelLocation
from sqlenc.spec import Spec

_OWN_TYPES = ("nanoseconds", "instant")


def compiler_for(spec: Spec, dialect: Dialect, sample: Rows, db: Database, reading: Reading | None) -> Compiler:
    """A compiler for a table like `sample`, which is read only for its types, classes and vocabularies."""
    if sample is None:
        source = _declared(spec)
        facts = survey(spec, source, dialect, None)[0]
        return Compiler(spec, facts, _table_like(source, None, dialect), dialect, copy_rows=True)
    with _sampled(spec, None, sample, db, reading) as (work, source):
        facts = survey(spec, source, work.d, work.ask)[0]
        return Compiler(spec, facts, _table_like(source, work.d, dialect), dialect, copy_rows=True)


def _declared(spec: Spec) -> Source:
    """The source that the spec's `types` describe."""
    wanted, label = spec.derivation(scoring=False), "The spec's `types`"
    source = Source(label, {name: kind for name, kind in spec.types.items() if name not in spec.derive})
    check_names(spec, wanted, source)
    for target in spec.roles.targets:
        refuse_leak(spec, target, source, "remove it, or list under `types` any other column that the target reads")
    for name, column in wanted.columns.items():
        if isinstance(column.bins, int):
            raise spec.fault(("derive", name, "bins"), "these edges depend on the rows; list them, or give a SOURCE")
    source = wanted.added_to(source, spec.types, {})
    untyped = [name for name, column in wanted.columns.items() if column.sql and name not in spec.types]
    if untyped := untyped + [name for name in spec.training_columns if source.find(name) is None]:
        raise SpecError(
            f"The type of {listed(map(repr, untyped), 20)} is unknown. List it under `types`, or give a SOURCE."
        )
    return source


def scoring_compiler(compiler: Compiler, sample: Rows, db: Database, reading: Reading | None) -> Compiler:
    """A compiler for new rows like `sample`; without one, like the training rows less their labels."""
    if sample is None:
        return compiler.unlabelled()
    with _sampled(compiler.spec, compiler.facts, sample, db, reading) as (work, source):
        for name in compiler.spec.scoring_columns:
            source.require(name)
        return replace(compiler, source=_table_like(source, work.d, compiler.dialect))


@contextmanager
def _sampled(
    spec: Spec, facts: Facts | None, sample: Rows, db: Database, reading: Reading | None
) -> Iterator[tuple[Workspace, Source]]:
    is_table = isinstance(sample, str) and not is_file(sample)
    with ModelLocation(db if is_table else None).workspace(write=False) as work:
        reads = spec.derivation(scoring=bool(facts)).reads
        opened = open_source(work, sample, column_uses(spec, facts), reading, also=reads)
        types = work.session.types(opened.table) if opened.table and work.d.in_utc("") else {}
        instants: dict[str, Form] = {name: "instant" for name in types if re.fullmatch(work.d.zoned, types[name])}
        source = replace(opened.source, forms={**opened.source.forms, **instants})
        yield work, derive(work, spec, source, facts, scoring=bool(facts))


def _table_like(source: Source, origin: Dialect | None, dialect: Dialect) -> Source:
    """The table that a sample stands for. From another engine, a lower-case name takes this engine's own case."""

    def spelled(name: str) -> str:
        plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and not is_home and name not in source.derived
        return str(dialect.fold(name)) if plain else name

    is_home = origin and origin.name == dialect.name  # some forms are types of one engine
    columns = {spelled(name): kind for name, kind in source.columns.items()}
    forms = {spelled(name): form for name, form in source.forms.items() if is_home or form not in _OWN_TYPES}
    return Source("the table", columns, forms=forms, derived=source.derived)


def frozen(compiler: Compiler) -> list[str]:
    """What the SQL takes from the sample, and will not learn again when it runs."""
    facts, notes = compiler.facts, []
    for target, label in facts.labels.items():
        if label.task == "multiclass":
            notes.append(
                f"the {len(label.classes)} classes of {target if facts.labels.keys() - {target} else 'the target'}"
            )
    notes += [f"the edges of the {len(edges) + 1} bins of {name}" for name, edges in facts.edges.items()]
    for encoding, feature in compiler.spec.features:
        if (vocabulary := facts.vocabularies.get(feature.id)) and encoding.additive:
            what = "categories" if vocabulary.categories is not None else "categories that decide the number of digits"
            notes.append(f"the {vocabulary.size:,} {what} of {feature} ({encoding.type})")
    if facts.folds:
        notes.append(f"the {len(facts.folds):,} folds of {compiler.spec.training.fold_column}")
    return notes
