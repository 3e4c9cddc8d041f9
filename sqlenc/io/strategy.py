"""Chooses between the two strategies, coded keys and the plan that is all SQL, and runs a plan of either."""

import math
import re
import sys
from dataclasses import replace
from typing import Any

from sqlenc.compiler.inputs import Coding
from sqlenc.compiler.plan import SOURCE, Plan, Shape, ref
from sqlenc.compiling import Compiler
from sqlenc.engines.workspace import Workspace
from sqlenc.io.sources import Opened

FEW_ROWS = 50_000  # in a file, below which little is gained
_WORTH_IMPORTS = 10**7  # the rows times features that save more time than importing Arrow and pandas takes
_MAX_FOLDS = 20  # a cell is set aside for each category and fold
_BYTES_PER_VALUE = 32  # of a source column or an output: more than is measured, for short text
_ALWAYS_FITS = 10**8  # bytes
# The types that come back from Arrow as they went.
_PORTABLE = (
    r"boolean|u?(tiny|small|big)int|u?integer|float|double|decimal\(.*\)|varchar|blob|date|timestamp( with time zone)?"
)


def with_strategy(
    work: Workspace, opened: Opened, compiler: Compiler, shape: Shape | None, rows: int, *, scoring: bool = True
) -> Compiler:
    """The compiler, set to code its keys if the rows are a frame or a file that fits in memory."""
    spec = compiler.spec
    is_worth_it = rows >= FEW_ROWS if "pandas" in sys.modules else rows * len(spec.features) >= _WORTH_IMPORTS
    is_local = work.session.is_local and (opened.frame is not None or (opened.files and is_worth_it))
    if not (is_local and rows) or spec.sparse or shape == "matrix" or work.local.has_collation:
        return compiler
    if spec.measured("distinct") or (scoring and compiler.is_timed):  # their cells are not those of one feature
        return compiler
    kept = spec.kept(opened.source) if shape not in (None, "beside") else ()
    outputs = len(spec.features) * max(len(compiler.row.outcomes), 2)
    if not _fits(work, opened, rows * (len(spec.training_columns) + len(kept) + outputs)):
        return compiler
    types = work.session.types(work.refs[SOURCE]) if kept else {}
    if not all(re.fullmatch(_PORTABLE, types[opened.source.verbatim.get(name, name)]) for name in kept):
        return compiler

    from sqlenc.io.numbering import plain_columns

    is_filtered = spec.where and not scoring
    return replace(compiler, coding=Coding(frozenset() if is_filtered else plain_columns(opened), ()))


def for_fitting(work: Workspace, opened: Opened, compiler: Compiler, shape: Shape | None, rows: int) -> Compiler:
    """The same for a fit, whose folds must be few. Times are too many to set a cell aside for each."""
    training, coded = compiler.spec.training, with_strategy(work, opened, compiler, shape, rows, scoring=False)
    if not coded.coding or training.chronological:
        return compiler
    folds: tuple[Any, ...] = tuple(range(2 if training.scheme == "holdout" else training.folds))
    if name := training.fold_column:
        inputs, kind = compiler.row.inputs, compiler.facts.kinds[name]
        found = work.ask(inputs.sql.survey.tally(ref(SOURCE), inputs.key_sql(name), kind, _MAX_FOLDS + 1))
        folds = tuple(value for value, _ in found)
        if not all(isinstance(value, str | int) or math.isfinite(value) for value in folds):  # SQL has no such literal
            return compiler
    return replace(coded, coding=replace(coded.coding, folds=folds)) if len(folds) <= _MAX_FOLDS else compiler


def _fits(work: Workspace, opened: Opened, values: int) -> bool:
    needed = values * _BYTES_PER_VALUE + 4 * sum(file.path.stat().st_size for file in opened.files)
    return needed < _ALWAYS_FITS or needed < work.session.query(work.d.memory_limit, "reading a setting")[0][0]


def run(work: Workspace, opened: Opened, plan: Plan, rows: int) -> None:
    """Run a plan's steps and checks, after which its result can be selected."""
    if plan.coded is None:
        work.run(plan)
        return
    from sqlenc.io import coded

    work.gathered = coded.run(work, opened, plan, rows)
