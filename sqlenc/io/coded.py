"""Runs a plan with coded keys (see compiler/coded.py). It numbers categories and moves values, no more."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.compiler.plan import DICTIONARY, PLACE, ROWS, SOURCE, STACK, Coded, Gather, Numbering, Plan
from sqlenc.engines.workspace import Workspace
from sqlenc.io.frames import in_order
from sqlenc.io.numbering import Numbered, cross, number, number_plain, slowest_first
from sqlenc.io.sources import Opened

PARALLEL_ROWS = 20_000  # below which threads cost more than they gain

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def run(work: Workspace, opened: Opened, plan: Plan, rows: int) -> pa.Table:
    """Run the steps and the checks. Returns the rows' values, from which the plan's result is selected."""
    coded = plan.coded
    assert coded
    early = tuple(step for step in plan.steps if set(step.select.refs) == {SOURCE})
    rest = replace(plan, steps=tuple(step for step in plan.steps if step not in early), result=None)
    read = {name for select in [*(step.select for step in rest.steps), *rest.finals] for name in select.refs}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each: Map = pool.map if rows >= PARALLEL_ROWS else map
        names = slowest_first(opened, coded.plain) if rows >= PARALLEL_ROWS else list(coded.plain)
        plain = each(partial(number_plain, opened), [coded.plain[name] for name in names])  # while DuckDB works
        work.run(Plan(early, ()))
        values = _values(work, opened, coded, rows)
        cells = Cells(coded, _numbered(coded, dict(zip(names, plain, strict=True)), values, rows, each), values, each)
        for name, table in {DICTIONARY: cells.dictionary, STACK: cells.stack, ROWS: cells.rows}.items():
            if name in read:
                work.refs[name] = work.adopt(name, table())
        work.run(rest)
        gathered: dict[str, pa.Array] = {}
        for gather in coded.gathers:
            gathered |= cells.gather(gather, work.session.download(work.resolve(gather.select), {}))
    return pa.table(cells.values | gathered)


def _values(work: Workspace, opened: Opened, coded: Coded, rows: int) -> dict[str, Any]:
    """Each row's position, and the values that SQL works out for it."""
    position = str(opened.source.position)
    if not coded.rows:
        return {position: pa.chunked_array([pa.arange(0, rows)])}
    fetched = in_order(work.session.download(work.resolve(coded.rows), {}), position)
    opened.verify_unchanged()
    return dict(zip(fetched.column_names, fetched.columns, strict=True))


def _numbered(coded: Coded, keys: dict[str, Numbered], values: dict[str, Any], rows: int, each: Map) -> list[Numbered]:
    """Every feature, given the `keys` that have been numbered already."""
    others = list({name for feature in coded.numberings for name in feature.keys.values()} - set(keys))
    keys |= zip(others, each(number, [values[name] for name in others]), strict=True)

    def numbered(feature: Numbering) -> Numbered:
        if not feature.keys:
            return Numbered(pa.repeat(pa.scalar(0, pa.int32()), rows), ())
        return reduce(cross, (keys[name] for name in feature.keys.values()))

    return list(each(numbered, coded.numberings))


class Cells:
    """The cell that each row is in, for each feature. A feature's ids start where those of the one before it end."""

    def __init__(self, coded: Coded, features: list[Numbered], values: dict[str, Any], each: Map) -> None:
        self._coded, self._features, self.values, self._each = coded, features, values, each
        self._size = len(features[0].numbers)
        self._places = {feature.feature: place for place, feature in enumerate(coded.numberings)}
        self._starts = list(accumulate((feature.size for feature in features), initial=0))
        is_small = max(self._starts[-1] * coded.folds, len(features) * self._size) < 2**31
        self._integer = pa.int32() if is_small else pa.int64()

    def _plus(self, numbers: pa.Array, start: int) -> pa.Array:
        return pc.add(numbers, pa.scalar(start, self._integer))

    def _ids(self, place: int) -> pa.Array:
        return self._plus(self._features[place].numbers, self._starts[place])

    @cached_property
    def _cells(self) -> list[pa.Array]:
        """Worked out in Arrow's pool of memory, as fresh memory costs more than the arithmetic."""
        places, folds, kind = self._places.values(), self._coded.folds, f"int{self._integer.bit_width}"
        if self._coded.fold is None:
            return list(self._each(self._ids, places))
        fold = self.values[self._coded.fold].cast(self._integer).to_numpy()

        def cells(place: int) -> pa.Array:
            found = np.frombuffer(pa.allocate_buffer(self._size * self._integer.byte_width), kind)
            np.add(self._features[place].numbers.to_numpy(), self._starts[place], found, dtype=kind)
            found *= folds
            found += fold
            return pa.array(found)

        return list(self._each(cells, places))

    @cached_property
    def _shuffled(self) -> list[pa.Array]:
        """For each feature, each row's PLACE."""
        rank = self.values[str(self._coded.rank)].combine_chunks()
        return [self._plus(rank, place * self._size) for place in self._places.values()]

    def rows(self) -> pa.Table:
        shown = [(place, each.value) for place, each in enumerate(self._coded.numberings) if each.is_read]
        return pa.table(self.values | {name: self._ids(place) for place, name in shown})

    def dictionary(self) -> pa.Table:
        """A feature has NULL in the key columns that it has no key for."""
        pairs = zip(self._coded.numberings, self._features, strict=True)
        held = [(dict(zip(each.keys, feature.columns, strict=True)), feature.size) for each, feature in pairs]
        keys = {
            name: pa.concat_arrays([own[name] if name in own else pa.nulls(size, kind) for own, size in held])
            for name, kind in {name: column.type for own, _ in held for name, column in own.items()}.items()
        }
        places = np.repeat(np.arange(len(held), dtype=np.int32), np.diff(self._starts))
        features = pa.DictionaryArray.from_arrays(places, list(self._places))
        return pa.table({"feature": features, "category_id": pa.arange(0, len(places)).cast(self._integer), **keys})

    def stack(self) -> pa.Table:
        """The rows' values are repeated without a copy."""
        zeros = pa.repeat(pa.scalar(0, pa.int8()), self._size)
        columns = {name: self.values[name].chunks * len(self._places) for name in self._coded.stacked}
        columns["feature"] = [pa.DictionaryArray.from_arrays(zeros, [name], safe=False) for name in self._places]
        columns |= {"cell": self._cells} | ({PLACE: self._shuffled} if self._coded.rank else {})
        return pa.table({name: pa.chunked_array(chunks) for name, chunks in columns.items()})

    def gather(self, gather: Gather, encoded: pa.Table) -> dict[str, pa.Array]:
        """Each row's values, from the result of a gather's SELECT."""
        places = [self._places[feature] for feature, _ in gather.values.values()]
        first, last = min(places), max(places) + 1
        if not gather.has_slots:
            own, start, end = None, self._starts[first], self._starts[last]
        elif self._coded.rank:
            own, start, end = self._shuffled, first * self._size, last * self._size
        else:
            own, start, end = self._cells, *(self._starts[place] * self._coded.folds for place in (first, last))
        # The table is put in the order of its cells. No row is in a cell that it lacks, so any value will do for those.
        # Every row's cell is then within bounds, which Arrow need not check.
        cells = encoded["cell"].to_numpy()
        order = np.zeros(end - start, f"int{self._integer.bit_width}")
        order[cells - start if start else cells] = np.arange(len(cells), dtype=order.dtype)
        by_cell = {name: encoded[name].combine_chunks().take(order) for name in encoded.column_names[1:]}

        def taken(source: tuple[str, str]) -> pa.Array:
            place, column = self._places[source[0]], by_cell[source[1]]
            if own is None:
                column, picks = column.slice(self._starts[place] - start), self._features[place].numbers
            else:
                picks = self._plus(own[place], -start) if start else own[place]
            return pc.take(column, picks, boundscheck=False)

        return dict(zip(gather.values, self._each(taken, gather.values.values()), strict=True))
