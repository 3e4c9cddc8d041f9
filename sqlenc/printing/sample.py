"""Compiles for a table that is out of reach, from a sample of its rows or from the spec alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sqlenc.analysis.survey import survey
from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Form, Source
from sqlenc.compiling import Compiler
from sqlenc.engines import Database
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import SpecError, listed
from sqlenc.io.datafile import is_file
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows, column_uses, open_source
from sqlenc.io.spellings import Use
from sqlenc.model.location import ModelLocation
from sqlenc.spec import Spec

_OWN_TYPES = ("nanoseconds", "instant")


def compiler_for(spec: Spec, dialect: Dialect, sample: Rows, db: Database, reading: Reading | None) -> Compiler:
    """A compiler for a table like `sample`, which is read only for its types, classes and vocabularies."""
    if sample is None:
        source = Source("The spec's `types`", spec.types)
        if untyped := [name for name in spec.training_columns if source.find(name) is None]:
            raise SpecError(
                f"The type of {listed(map(repr, untyped), 20)} is unknown. List it under `types`, or give a SOURCE."
            )
        return Compiler(
            spec, survey(spec, source, dialect, None)[0], _table_like(source, None, dialect), dialect, copy_rows=True
        )
    with _sampled(sample, column_uses(spec), db, reading) as (work, source):
        facts = survey(spec, source, work.d, work.ask)[0]
        return Compiler(spec, facts, _table_like(source, work.d, dialect), dialect, copy_rows=True)


def scoring_compiler(compiler: Compiler, sample: Rows, db: Database, reading: Reading | None) -> Compiler:
    """A compiler for new rows like `sample`; without one, like the training rows less their labels."""
    if sample is None:
        return compiler.unlabelled()
    with _sampled(sample, column_uses(compiler.spec, compiler.facts), db, reading) as (work, source):
        for name in compiler.spec.scoring_columns:
            source.require(name)
        return replace(compiler, source=_table_like(source, work.d, compiler.dialect))


@contextmanager
def _sampled(
    sample: Rows, uses: Mapping[str, Use], db: Database, reading: Reading | None
) -> Iterator[tuple[Workspace, Source]]:
    is_table = isinstance(sample, str) and not is_file(sample)
    with ModelLocation(db if is_table else None).workspace(write=False) as work:
        opened = open_source(work, sample, uses, reading)
        types = work.session.types(opened.table) if opened.table and work.d.in_utc("") else {}
        instants: dict[str, Form] = {name: "instant" for name in types if re.fullmatch(work.d.zoned, types[name])}
        yield work, replace(opened.source, forms={**opened.source.forms, **instants})


def _table_like(source: Source, origin: Dialect | None, dialect: Dialect) -> Source:
    """The table that a sample stands for. From another engine, a lower-case name takes this engine's own case."""

    def spelled(name: str) -> str:
        plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name) and not is_home
        return str(dialect.fold(name)) if plain else name

    is_home = origin and origin.name == dialect.name  # some forms are types of one engine
    columns = {spelled(name): kind for name, kind in source.columns.items()}
    forms = {spelled(name): form for name, form in source.forms.items() if is_home or form not in _OWN_TYPES}
    return Source("the table", columns, forms=forms)


def frozen(compiler: Compiler) -> list[str]:
    """What the SQL takes from the sample, and will not learn again when it runs."""
    facts, notes = compiler.facts, []
    if facts.label and facts.label.task == "multiclass":
        notes.append(f"the {len(facts.label.classes)} classes of the target")
    for encoding, feature in compiler.spec.features:
        if (vocabulary := facts.vocabularies.get(feature.id)) and encoding.additive:
            what = "categories" if vocabulary.categories is not None else "categories that decide the number of digits"
            notes.append(f"the {vocabulary.size:,} {what} of {feature} ({encoding.type})")
    if facts.folds:
        notes.append(f"the {len(facts.folds):,} folds of {compiler.spec.training.fold_column}")
    return notes
