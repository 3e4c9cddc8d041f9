"""Decides what an update does with a batch: it never drops a row that is new, and never counts one twice."""

import math
import time
from dataclasses import dataclass, replace

from sqlenc.compiler import ids
from sqlenc.compiler.derived import Derivation
from sqlenc.compiler.expressions import Expr, sql
from sqlenc.compiler.facts import Batch
from sqlenc.compiler.inputs import NUMERIC
from sqlenc.compiler.names import md5_60
from sqlenc.compiler.options import length
from sqlenc.compiler.plan import PREVIOUS, SOURCE, ref
from sqlenc.compiling import Compiler
from sqlenc.engines.base import Ask, log
from sqlenc.errors import DataError, ModelError
from sqlenc.model.manifest import Model

_FAR = 10  # times all that a model has covered so far
_FADED = 10  # half-lives, which all but empty a sum


@dataclass(frozen=True)
class Addition:
    """How an update treats its rows."""

    batch: str | None = None
    relabel: bool = False
    force: bool = False


class Admission:
    """One batch, and the model whose tables are the previous ones of `compiler`."""

    def __init__(self, model: Model, compiler: Compiler, ask: Ask, how: Addition) -> None:
        self._model, self._compiler, self._ask, self._how = model, compiler, ask, how
        self._spec, self._row, self._inputs = model.spec, compiler.row, compiler.row.inputs
        self._where, self._has_ids = compiler.source.label, "ids" in model.contents.tables

    def batches(self, batch: Batch) -> tuple[Batch, ...] | None:
        """The model's batches with this one, or None if it is a repeat."""
        how, earlier, stats = self._how, self._model.contents.batches, self._compiler.planner().stats
        if how.relabel:
            self._check_relabel()
        if not (earlier[1:] or earlier[0].sums):  # a fit saves itself the work, as its own sums are the model's
            earlier = (replace(earlier[0], sums=self._sums(ref(PREVIOUS + "stats"))),)
        sums = self._sums(replace(stats.batch, storage="cte"))
        batch = replace(batch, label=how.batch, sums=sums)
        overlap = ids.overlap(self._row, self._spec.scoring_columns) if self._has_ids else None
        counted, changed, moved = self._ask(self._inputs.alone(overlap))[0] if overlap else (0, 0, 0)
        if moved and how.relabel:
            raise DataError(
                f"{self._where}: {moved:,} of the rows to relabel have other values than when they were counted. "
                "Give them as they were then, with only their labels changed."
            )
        is_altered = moved or (changed and not any(each.relabelled for each in earlier))
        is_repeat = not is_altered and any(self._repeats(batch, each, counted) for each in earlier)
        if (counted == batch.rows and not changed) if how.relabel else is_repeat:
            advice = "" if self._spec.ids or how.batch else " If these are other rows, give them a `batch` label."
            log.warning("%s was already added to %r, so it is skipped.%s", self._where, self._spec.name, advice)
            return None
        self._refuse_overlap(batch, earlier, counted)
        self._refuse_times(batch)
        if counted:
            batch = Batch(batch.rows - counted, None, how.batch, batch.times, relabelled=counted)
        return (*earlier, batch)

    def _sums(self, stack: Expr | str) -> tuple[float, ...]:
        """For each measure, a number that depends on its value in every category, and then its size."""
        stats = self._compiler.planner().stats
        measures = sorted(stats.measures, key=lambda measure: measure.name)  # manifests hold them in this order
        if not all(each.adds for each in measures):  # the extremes of cells do not add up to those of a category
            stack = sql.select.subquery(sql.stacks.merged(stack, stats.keys, measures))
        keys = [key for key in stats.keys if key.kind in NUMERIC or self._inputs.d.has_md5]
        found = self._ask(self._inputs.alone(sql.ids.fingerprint(stack, keys, measures)))
        weights = [1 + md5_60(feature) / 2**60 for feature, *_ in found]
        return tuple(
            math.fsum(weight * float(row[place + 1] or 0) for weight, row in zip(weights, found, strict=True))
            for place in range(2 * len(measures))
        )

    def _repeats(self, batch: Batch, other: Batch, counted: int) -> bool:
        is_same_label, has_own_label = batch.label == other.label and batch.label is not None, batch.label is not None
        if other.relabelled or other.rows != batch.rows or (other.times and other.times != batch.times):
            return False
        if other.fingerprint != batch.fingerprint and not (other.fingerprint is None and counted == batch.rows):
            return False
        if not other.sums:  # format 1 kept none
            return is_same_label or bool(self._spec.ids and not has_own_label)
        pairs = zip(batch.sums[::2], other.sums[::2], other.sums[1::2], strict=True)
        is_alike = all(abs(own - theirs) <= 1e-11 * size for own, theirs, size in pairs)
        return is_alike and bool(self._spec.ids or is_same_label or not has_own_label)

    def _check_relabel(self) -> None:
        spec = self._spec
        if not self._has_ids:
            fix = "Fit it again with `history: all`" if spec.ids else "Name an `id` in the spec, and fit it again"
            raise ModelError(f"The model {spec.name!r} has no history of its ids, which relabel needs. {fix}.")
        targets = {name.casefold() for name in spec.roles.targets}
        labels = [*targets, *filter(Derivation.of(spec.derive, targets).reads, self._inputs.source.columns)]
        weight = Derivation.of(spec.derive, filter(None, [spec.roles.weight]))
        for key, made in (("weight", weight), ("where", Derivation.of(spec.derive, [], spec.where))):
            if any(map(made.reads, labels)):
                raise ModelError(
                    f"The `{key}` of {spec.name!r} depends on the label, so a row cannot be taken back as it was "
                    "counted. Fit the model again, or add only new rows, without relabel."
                )
        for name, stats in (each for encoding in spec.encoders for each in encoding.measured.items()):
            if name.casefold() in targets and {"min", "max"} & set(stats):
                raise ModelError(
                    f"A label cannot be taken back out of the min or max of {name!r}. Fit the model again."
                )

    def _refuse_overlap(self, batch: Batch, earlier: tuple[Batch, ...], counted: int) -> None:
        name, how = self._spec.name, self._how
        if (
            not self._has_ids
            and self._spec.ids
            and any((each.rows, each.fingerprint) == (batch.rows, batch.fingerprint) for each in earlier)
        ):
            counted = batch.rows
        if counted and not how.relabel:
            raise DataError(
                f"{self._where}: {counted:,} of its {batch.rows:,} rows have ids that {name!r} has already counted. "
                "Leave those out; or if they bring new labels, update with --relabel (relabel=True); or if they are "
                "other rows, make `id` unique, as a list of columns can."
            )
        used = next((each for each in earlier if how.batch is not None and each.label == how.batch), None)
        if used and counted < batch.rows:
            size = used.rows + used.relabelled
            raise DataError(
                f"{self._where}: {name!r} already has a batch {how.batch!r} of {size:,} rows, "
                f"and these {batch.rows:,} are not the same. Give them a label of their own, or roll that batch back."
            )

    def _refuse_times(self, batch: Batch) -> None:
        spec, inputs = self._spec, self._inputs
        depths = [span.lag + (_FADED * span.halving or span.width) for span in spec.spans if span.width]
        depths += [length(spec.history)] if spec.history not in ("all", "none") else []
        if not (
            depths or any(span.lag for span in spec.spans) or any(each.type == "recency" for each in spec.encoders)
        ):
            return
        times = [moment for each in self._model.contents.batches for moment in each.times]
        if "history" in self._model.contents.tables:  # the batches of format 1 have no times
            times += self._ask(inputs.sql.time.ends(ref(PREVIOUS + "history")))[0]
        if not times:
            return
        first, last = min(times), max(times)
        column, is_clock = spec.training.time, inputs.facts.kinds[str(spec.training.time)] not in NUMERIC
        # Ids are kept only for the `history`, so a row that old may be one of those that the model has forgotten.
        if self._has_ids and spec.history != "all" and max(first, batch.times[0]) <= last - length(spec.history):
            raise DataError(
                f"{self._where} has rows whose {column!r} is older than the model's `history` of {spec.history}, so it "
                "cannot tell whether it has counted them. Leave them out, or fit again with a longer `history`."
            )
        if self._how.force or batch.times[1] - last <= (depth := min(depths, default=0)):
            return
        jump, moment = self._ask(inputs.sql.ids.longest_jump(ref(SOURCE), inputs.time_sql, last))[0]
        tomorrow = 1e6 * (time.time() + 86400) if is_clock else math.inf
        is_far = bool(depths) and jump > _FAR * (moment - jump - first + depth)
        if jump > depth and (is_far or last <= tomorrow < moment):
            shown = time.strftime("%Y-%m-%d", time.gmtime(moment // 10**6)) if is_clock else moment
            harm = "empty the model's window" if depths else "put all other rows in the distant past"
            raise DataError(
                f"{self._where}: {column!r} jumps to {shown}, so far ahead that it would {harm}. "
                "Correct those rows, or if the time is right, update with --force (force=True)."
            )
