"""Writes a spec as dbt models, which need neither Python nor a macro package when they run."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from sqlenc.compiler.dialects import get_dialect
from sqlenc.dbt import folder, jobs
from sqlenc.dbt.nodes import OUTPUT
from sqlenc.dbt.project import Relation, find_root, model_paths, scaffold, sources_file
from sqlenc.dbt.writer import Writer, model_stem
from sqlenc.encoder import SpecLike
from sqlenc.engines import Database
from sqlenc.errors import DataError, SpecError
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.printing.sample import compiler_for, frozen, scoring_compiler
from sqlenc.spec import Spec

__all__ = ["Export", "export"]

_IGNORED_FOLDERS = ("target", "logs", "dbt_packages")  # by the .gitignore of most dbt projects


@dataclass(frozen=True)
class Export:
    """What an export did or, with `check`, would do."""

    name: str  # starts the names of the outputs and the tags
    folder: Path  # holds the spec's models
    root: Path | None  # the dbt project that the folder is in
    written: tuple[Path, ...]  # the files that were missing or different
    removed: tuple[Path, ...]
    frozen: tuple[str, ...]  # what the SQL takes from the sample

    @property
    def changed(self) -> bool:
        return bool(self.written or self.removed)


def export(
    spec: SpecLike,
    source: Rows = None,
    *,
    out: str | os.PathLike[str],
    train: str | os.PathLike[str],
    score: str | os.PathLike[str] | None = None,
    dialect: str = "duckdb",
    project: bool = False,
    incremental: bool = False,
    max_unseen: float = 0.2,
    check: bool = False,
    score_sample: Rows = None,
    declare_sources: bool = True,
    db: Database = None,
    reading: Reading | None = None,
) -> Export:
    """Write the models that fit `spec` and encode rows, into a folder of their own inside `out`.

    Args:
        source: a frame, a file or a table in `db`, which is read only for types, classes and vocabularies.
        out: a folder of a dbt project's models; with `project`, the folder of a stand-alone project.
        train: the training rows: a model's name, `source.table`, or for DuckDB a file.
        score: the new rows, likewise. Without it there is no <name>_scored.
        incremental: encode only the new rows that the current fit has not yet encoded.
        max_unseen: the share of new rows with an unseen value above which dbt warns.
        check: change nothing, and only say what differs.
        score_sample: like `source`, for new rows whose columns are not those of the training rows less the labels.
        declare_sources: declare the sources that the project does not seem to.
    """
    spec, d, out = Spec.load(spec), get_dialect(dialect), Path(out)
    _check_options(spec, score, score_sample, incremental, max_unseen)
    if incremental and not d.nests_with:
        raise SpecError(f"--incremental needs one WITH inside another, which {d.name} does not allow. Leave it out.")
    stem = model_stem(spec.name)
    relations = {"fit": Relation.parse(train, "--train", stem, d)}
    compiler = compiler_for(spec, d, source, db, reading)
    work = [jobs.fitting(compiler, stamped=incremental)]
    if score is not None:
        relations["score"] = Relation.parse(score, "--score", stem, d)
        scorer = scoring_compiler(compiler, score_sample, db, reading)
        work.append(jobs.scoring(scorer, max_unseen, incremental=incremental))
    writer = Writer(spec.name, d, work, {job: relation.call for job, relation in relations.items()})
    for relation in relations.values():
        if relation.file and reading not in (None, Reading()):
            raise SpecError(f"dbt would read {relation.file} without the reading options. Load it into a table first.")
        if not relation.source and relation.name in {writer.name(job, OUTPUT) for job in work}:
            raise SpecError(f"The export makes the model {relation.name}, so cannot read it. Change the spec's `name`.")
    notes = frozen(compiler)
    files = writer.files([f"Frozen at export: {'; '.join(notes)}."] if notes else [])
    home = (out / "models" if project else out) / (f"{stem}_models" if stem in _IGNORED_FOLDERS else stem)
    try:
        root = out if project else find_root(out)
        missing = scaffold(out, d, db) if project else {}
        searched = _searched(root, home)
        if declare_sources:
            files |= sources_file(list(relations.values()), root or out, searched, spec.name)
        changes = folder.compare(home, spec.name, files)
        changes = replace(changes, write={**missing, **changes.write})
        if not check:
            folder.apply(changes)
    except OSError as error:
        raise DataError(
            f"Cannot export to {out}: {error.strerror} ({error.filename}). Nothing was changed; check the folder."
        ) from None
    return Export(stem, home, root, tuple(changes.write), changes.remove, tuple(notes))


def _check_options(spec: Spec, score: object, score_sample: Rows, incremental: bool, max_unseen: float) -> None:
    if not 0 <= max_unseen <= 1:
        raise SpecError(f"--max-unseen is {max_unseen}, but it is a share. Give a number from 0 to 1.")
    if score is None and (incremental or score_sample is not None):
        option = "--incremental" if incremental else "--score-sample"
        raise SpecError(f"{option} is about the scored model. Name its rows with --score.")
    if incremental and not spec.id:
        raise SpecError("--incremental must tell which rows it has already scored. Name a unique `id` in the spec.")


def _searched(root: Path | None, home: Path) -> list[Path]:
    """The folders that may declare sources."""
    if root is None or not (root / "dbt_project.yml").exists():
        return [home.parent]
    paths = model_paths(root)
    if not any(home.resolve().is_relative_to(path) or "{" in str(path) for path in paths):
        raise DataError(
            f"dbt would not see {home}, which is outside the model-paths of {root / 'dbt_project.yml'}. "
            f"Export to a folder in {paths[0] if paths else 'one of them'}."
        )
    return [*paths, *sorted(root.glob("dbt_packages/*/models"))]
