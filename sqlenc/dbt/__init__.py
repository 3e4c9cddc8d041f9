"""Writes a spec as dbt models, which need neither Python nor a macro package when they run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sqlenc.dbt import command, folder
from sqlenc.dbt.models import Model, Models, Scoring, model_stem, suffixes
from sqlenc.dbt.project import Relation, find_root, model_paths, scaffold, undeclared
from sqlenc.dbt.targets import one_model, one_value, targets_for
from sqlenc.dbt.text import yaml
from sqlenc.encoder import SpecLike
from sqlenc.engines import Database
from sqlenc.errors import DataError, SpecError, suggest
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows
from sqlenc.printing.dialects import dialect_of
from sqlenc.printing.sample import compiler_for, frozen, scoring_compiler
from sqlenc.spec import Spec

__all__ = ["Export", "export", "export_again"]

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Export:
    """What an export did or, with `check`, would do."""

    name: str  # starts the names of the outputs and the tags
    folder: Path  # holds the spec's models
    root: Path | None  # the dbt project that the folder is in
    written: tuple[Path, ...]  # the files that were missing or different
    removed: tuple[Path, ...]
    frozen: tuple[str, ...]  # what the SQL takes from the sample
    diff: str  # how the written files that were there differed
    scored: tuple[str, ...]  # the name of the model for each of `score`

    @property
    def changed(self) -> bool:
        return bool(self.written or self.removed)


def export(
    spec: SpecLike,
    source: Rows = None,
    *,
    out: Place,
    train: Place,
    score: Place | Sequence[Place] | None = None,
    dialect: str | Sequence[str] | None = None,
    project: bool = False,
    incremental: bool = False,
    on_refit: Literal["rescore", "keep"] = "rescore",
    max_unseen: float = 0.2,
    check: bool = False,
    score_sample: Rows | list[Rows] = None,
    declare_sources: bool = True,
    db: Database = None,
    reading: Reading | None = None,
) -> Export:
    """Write the models that fit `spec` and encode rows, into a folder of their own inside `out`.

    Args:
        source: a frame, a file or a table in `db`, which is read only for types, classes and vocabularies.
        out: a folder of a dbt project's models; with `project`, the folder of a stand-alone project.
        train: the training rows: a model's name, `source.table`, or for DuckDB a file.
        score: the new rows, likewise, or a list of them. Without it there is no <name>_scored.
        dialect: one, or several for an export that builds on each. By default that of `db`.
        incremental: encode only the new rows that the current fit has not yet encoded.
        on_refit: with `incremental`, whether a refit encodes the scored rows anew.
        max_unseen: the share of new rows with an unseen value above which dbt warns.
        check: change nothing, and only say what differs.
        score_sample: like `source`, for new rows whose columns are not those of the training rows less the labels.
            One serves every `score`; a list has one for each.
        declare_sources: declare the sources that the project does not seem to.
    """
    dialect, max_unseen = dialect or dialect_of(db), float(max_unseen)  # as the recorded command will give it
    dialects = [name.strip() for name in dialect.split(",")] if isinstance(dialect, str) else list(dialect)
    scores = [score] if isinstance(score, str | os.PathLike) else list(score or ())
    samples = (
        list(score_sample) if isinstance(score_sample, list | tuple) else [score_sample] * (score_sample is not None)
    )
    given = {"spec": spec, "source": source, "out": out, "train": train, "score": scores, "dialect": dialects}
    given |= {"project": project, "incremental": incremental, "on_refit": on_refit, "max_unseen": max_unseen}
    given |= {"score_sample": samples, "no_sources": not declare_sources, "db": db, "reading": reading}
    spec, out = Spec.load(spec), Path(out)
    targets = targets_for(dialects, by_time=spec.training.chronological)
    _check_options(spec, len(scores), len(samples), incremental, on_refit, max_unseen)
    stem, engines = model_stem(spec.name), [target.d.name for target in targets]
    relations = [Relation.parse(train, "--train", "train", stem, engines)]
    for place, each in enumerate(scores, 1):
        relations.append(Relation.parse(each, "--score", f"score_{place}".removesuffix("_1"), stem, engines))

    versions, how = {}, Scoring(max_unseen, incremental, on_refit == "rescore")
    for target in targets:
        compiler = compiler_for(spec, target.d, source, db, reading)
        scorers = [scoring_compiler(compiler, each, db, reading) for each in samples or [None]]
        writer, notes = Models(target, compiler, scorers), frozen(compiler)
        models = versions[target.adapter] = list(writer.fitting(relations[0], notes))
        for scorer, rows, suffix in zip(scorers * len(scores), relations[1:], suffixes(relations[1:]), strict=False):
            models += writer.scoring(scorer, rows, suffix, how, notes)
    _check_names(spec, relations, models, reading)
    files, entries, scored = {}, [], tuple(model.name for model in models if model.columns)[1:]
    for alike in zip(*versions.values(), strict=True):
        lines = one_model({adapter: each.lines for adapter, each in zip(versions, alike, strict=True)})
        files[f"{alike[0].name}.sql"] = "".join(f"{line}\n" for line in lines)
        entries.append(one_value({adapter: each.properties for adapter, each in zip(versions, alike, strict=True)}))

    home = (out / "models" if project else out) / (f"{stem}_models" if stem in folder.IGNORED else stem)
    try:
        root = out if project else find_root(out)
        missing, searched = scaffold(out, engines, db) if project else {}, _searched(root, home)
        sources = undeclared(relations, root or out, searched, spec.name) if declare_sources else []
        document = yaml({"version": 2, "models": entries} | ({"sources": sources} if sources else {}))
        files["schema.yml"] = f"{command.recorded(given, root or out)}\n{document}"
        changes = folder.compare(home, spec.name, files)
        changes = replace(changes, write={**missing, **changes.write})
        diff = changes.diff()
        if not check:
            folder.apply(changes)
    except OSError as error:
        raise DataError(
            f"Cannot export to {out}: {error.strerror} ({error.filename}). Nothing was changed; check the folder."
        ) from None
    return Export(stem, home, root, tuple(changes.write), changes.remove, tuple(notes), diff, scored)


def export_again(place: Place | None = None, *, check: bool = False, db: Database = None) -> list[Export]:
    """Repeat the command that each export recorded.

    Args:
        place: a folder to search, or a spec's file. By default, the dbt project that the current folder is in.
        db: where a sample that is a table lies, if that is not a file.
    """
    place = Path(os.path.relpath(find_root(Path()) or Path()) if place is None else place)
    if not (commands := list(command.found_in(place))):
        raise DataError(f"Found no export {'in' if place.is_dir() else 'of'} {place}. Make one with --out and --train.")
    found = [export(**{"db": db} | given, check=True) for given in commands]  # none is written unless all can be
    return found if check else [export(**{"db": db} | given) for given in commands]


def _check_options(spec: Spec, scores: int, samples: int, incremental: bool, on_refit: str, max_unseen: float) -> None:
    if not 0 <= max_unseen <= 1:
        raise SpecError(f"--max-unseen is {max_unseen}, but it is a share. Give a number from 0 to 1.")
    if not scores and (incremental or samples):
        option = "--incremental" if incremental else "--score-sample"
        raise SpecError(f"{option} is about the scored model. Name its rows with --score.")
    if samples not in (0, 1, scores):
        raise SpecError(f"There are {samples} of --score-sample for {scores} of --score. Give one, or one for each.")
    if on_refit not in ("rescore", "keep"):
        raise SpecError(f"--on-refit is {on_refit!r}. Give rescore or keep.")
    if on_refit == "keep" and not incremental:
        raise SpecError("--on-refit keep needs a table that lasts from run to run. Add --incremental.")
    if incremental and not spec.ids:
        raise SpecError("--incremental must tell which rows it has already scored. Name a unique `id` in the spec.")
    if scores > 1 and spec.dbt and spec.dbt.scored and "alias" in spec.dbt.scored.config:
        raise spec.fault(("dbt", "scored", "config"), "several scored models cannot have one `alias`; remove it")


def _check_names(spec: Spec, relations: Sequence[Relation], models: Sequence[Model], reading: Reading | None) -> None:
    for place, relation in enumerate(relations):
        if relation.file and reading not in (None, Reading()):
            raise SpecError(f"dbt would read {relation.file} without the reading options. Load it into a table first.")
        if not relation.source and relation.name in {model.name for model in models}:
            raise SpecError(f"The export makes the model {relation.name}, so cannot read it. Change the spec's `name`.")
        if relation in relations[1:place]:
            raise SpecError(f"--score names {relation.name} twice. Remove one.")
    columns = {name.lower(): name for model in models for name in model.columns}
    for name in spec.dbt.columns if spec.dbt else ():
        if name.lower() not in columns:
            raise spec.fault(("dbt", "columns", name), f"no output has this column. {suggest(name, columns.values())}")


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
