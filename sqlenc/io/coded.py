"""Runs a plan with coded keys (see compiler/coded.py). It numbers categories and moves values, no more."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sqlenc.compiler.plan import DICTIONARY, PLACE, ROWS, STACK, Gather, Numbering, Plan, Select
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError
from sqlenc.io.datafile import DAMAGED
from sqlenc.io.frames import in_order
from sqlenc.io.sources import Opened

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
PARALLEL_ROWS = 20_000  # below which threads cost more than they gain


@dataclass(frozen=True)
class Numbered:
    """A number for each row, and for each of some columns, the value that each number stands for."""

    numbers: pa.Array
    columns: tuple[pa.Array, ...]

    @property
    def size(self) -> int:
        return len(self.columns[0]) if self.columns else 1


def number(column: Any) -> Numbered:
    """NULL is a value like any other."""
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_floating(column.type):
        column = pc.add(column, 0.0)  # which makes -0.0 the same as 0.0
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode("encode").combine_chunks()
        return Numbered(column.indices, (column.dictionary.cast(_key_type(column.type.value_type)),))
    # The chunks' dictionaries overlap, and may hold a NULL, so they are numbered in turn.
    levels = [chunk.dictionary for chunk in column.chunks]
    merged = number(pa.chunked_array([*levels, pa.nulls(1, column.type.value_type)]))
    numbers = [
        merged.numbers.slice(start, len(chunk.dictionary)).take(chunk.indices)
        for chunk, start in zip(column.chunks, accumulate(map(len, levels), initial=0), strict=False)
    ]
    whole = pa.chunked_array(numbers, pa.int32()).combine_chunks()
    return replace(merged, numbers=whole.fill_null(merged.numbers[-1]) if whole.null_count else whole)


def plain_columns(opened: Opened) -> frozenset[str]:
    """The columns of text or integers that Arrow can take from the source without DuckDB."""

    def plain(schema: pa.Schema) -> set[tuple[str, pa.DataType]]:
        held = {
            each.name: getattr(each.type, "value_type", None) if pa.types.is_dictionary(each.type) else each.type
            for each in schema
        }
        return {(name, kind) for name, kind in held.items() if kind in _TEXTS or pa.types.is_signed_integer(kind)}

    if opened.rows is not None:
        return frozenset(dict(plain(opened.rows.schema)))
    with suppress(pa.ArrowException, OSError):  # they are not Parquet, or only DuckDB can read them
        return frozenset(dict(set.intersection(*(plain(pq.read_schema(file.path)) for file in opened.files))))
    return frozenset()


def _number_plain(opened: Opened, name: str) -> Numbered:
    """In Parquet, the dictionary pages have done most of the work."""
    if opened.rows is not None:
        return number(opened.rows[name])
    chunks = []
    try:
        for file in opened.files:
            with pq.ParquetFile(file.path, read_dictionary=[name]) as reader:
                chunks += reader.read([name], use_threads=False)[name].chunks
        numbered = number(pa.chunked_array(chunks))
        numbered.columns[0].validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read column {name!r} of {opened.source.label}: {error}. {DAMAGED}") from None
    finally:
        opened.verify_unchanged()
    return numbered


def cross(left: Numbered, right: Numbered) -> Numbered:
    pairs = number(pc.add(pc.multiply(left.numbers, pa.scalar(right.size, pa.int64())), right.numbers))
    first, second = np.divmod(pairs.columns[0].to_numpy(), max(right.size, 1))
    columns = [each.take(first) for each in left.columns] + [each.take(second) for each in right.columns]
    return Numbered(pairs.numbers, tuple(columns))


class CodedRun:
    def __init__(self, work: Workspace, opened: Opened, plan: Plan, rows: int) -> None:
        assert plan.coded
        self._work, self._opened, self._plan, self._coded, self._size = work, opened, plan, plan.coded, rows
        self._places = {each.feature: place for place, each in enumerate(plan.coded.numberings)}

    def run(self) -> pa.Table:
        """Run the steps and the checks. Returns the rows' values, from which the plan's result is selected."""
        work, plan, coded = self._work, self._plan, self._coded
        early = tuple(step for step in plan.steps if coded.rows and step.name in coded.rows.refs)
        work.run(Plan(early, ()))
        before_result = [*(step.select for step in plan.steps), *replace(plan, result=None).finals]
        read = {name for select in before_result for name in select.refs}
        with ThreadPoolExecutor(pa.cpu_count()) as self._pool:
            self._number()
            work.refs[DICTIONARY] = work.adopt(DICTIONARY, self._dictionary())
            if STACK in read:
                work.refs[STACK] = work.adopt(STACK, self._stack())
            if ROWS in read:
                work.refs[ROWS] = work.adopt(ROWS, pa.table(self._values))
            work.run(replace(plan, steps=tuple(step for step in plan.steps if step not in early)))
            for gather in coded.gathers:
                self._values |= self._gather(gather)
        return pa.table(self._values)

    def _each(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        """Arrow works without the interpreter's lock, so threads help."""
        return (self._pool.map if self._size >= PARALLEL_ROWS else map)(function, items)

    def _fetch(self, select: Select) -> pa.Table:
        return self._work.session.download(self._work.resolve(select), {})

    def _number(self) -> None:
        coded, position = self._coded, str(self._opened.source.position)
        plain = self._each(partial(_number_plain, self._opened), coded.plain.values())
        self._values = {position: pa.arange(0, self._size)}
        if coded.rows:
            rows = in_order(self._fetch(coded.rows), position)[1]
            self._opened.verify_unchanged()
            self._values |= zip(rows.column_names, rows.columns, strict=True)
        keys: dict[str, Numbered] = dict(zip(coded.plain, plain, strict=True))
        others = list({name for each in coded.numberings for name in each.keys.values()} - set(keys))
        keys |= zip(others, self._each(number, [self._values[name] for name in others]), strict=True)

        def numbered(feature: Numbering) -> Numbered:
            if not feature.keys:
                return Numbered(pa.repeat(pa.scalar(0, pa.int32()), self._size), ())
            return reduce(cross, (keys[name] for name in feature.keys.values()))

        self._features: list[Numbered] = list(self._each(numbered, coded.numberings))
        self._starts = list(accumulate((each.size for each in self._features), initial=0))
        self._integer = pa.int32() if self._starts[-1] * coded.folds < 2**31 else pa.int64()
        shown = set(coded.shown)
        for place, feature in enumerate(coded.numberings):
            self._values |= {feature.value: self._ids(place)} if feature.value in shown else {}

    def _ids(self, place: int) -> pa.Array:
        return pc.add(self._features[place].numbers, pa.scalar(self._starts[place], self._integer))

    @cached_property
    def _cells(self) -> list[pa.Array]:
        """For each feature, each row's cell."""
        coded = self._coded
        if coded.fold is None:
            return list(self._each(self._ids, range(len(self._features))))
        folds, fold = pa.scalar(coded.folds, self._integer), self._values[coded.fold].cast("int32").combine_chunks()
        return list(self._each(lambda at: pc.add(pc.multiply(self._ids(at), folds), fold), range(len(self._features))))

    @cached_property
    def _shuffled(self) -> list[pa.Array]:
        """For each feature, each row's PLACE."""
        rank, times = self._values[str(self._coded.rank)].combine_chunks(), len(self._features)
        kind = pa.int32() if times * self._size < 2**31 else pa.int64()
        return [pc.add(rank, pa.scalar(place * self._size, kind)) for place in range(times)]

    def _names(self, sizes: Sequence[int]) -> pa.ChunkedArray:
        """Each feature's name, this many times."""
        zeros = pa.repeat(pa.scalar(0, pa.int8()), max(sizes))
        return pa.chunked_array(
            pa.DictionaryArray.from_arrays(zeros[:size], [name], safe=False)
            for name, size in zip(self._places, sizes, strict=True)
        )

    def _dictionary(self) -> pa.Table:
        held = [
            dict(zip(feature.keys, each.columns, strict=True))
            for feature, each in zip(self._coded.numberings, self._features, strict=True)
        ]
        sizes, columns = [each.size for each in self._features], {}
        for name, kind in {name: column.type for each in held for name, column in each.items()}.items():
            parts = zip(held, sizes, strict=True)
            columns[name] = pa.concat_arrays([own[name] if name in own else pa.nulls(n, kind) for own, n in parts])
        places = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        feature = pa.DictionaryArray.from_arrays(places, list(self._places), safe=False)
        return pa.table({"feature": feature, "category_id": pa.arange(0, len(places)).cast(self._integer), **columns})

    def _stack(self) -> pa.Table:
        """The rows' values are repeated without a copy."""
        times, size = len(self._features), self._size
        columns = {name: _repeated(self._values[name], times) for name in self._coded.stacked}
        columns |= {PLACE: pa.chunked_array(self._shuffled)} if self._coded.rank else {}
        return pa.table({"feature": self._names([size] * times), "cell": pa.chunked_array(self._cells), **columns})

    def _gather(self, gather: Gather) -> Mapping[str, pa.Array]:
        table, size = self._fetch(gather.select), self._size
        cells = table["cell"].to_numpy()
        first = min(self._places[feature] for feature, _ in gather.values.values())
        is_by_row = gather.has_slots and self._coded.rank
        start = first * size if is_by_row else self._starts[first] * (self._coded.folds if gather.has_slots else 1)
        # No row has a cell that the table lacks, so any value will do for those.
        rows = np.zeros(cells.max(initial=start - 1) + 1 - start, np.int64 if len(cells) >= 2**31 else np.int32)
        rows[cells - start] = np.arange(len(cells), dtype=rows.dtype)
        by_cell = {name: table[name].combine_chunks().take(rows) for name in table.column_names[1:]}
        own = self._shuffled if is_by_row else self._cells if gather.has_slots else None

        def values(source: tuple[str, str]) -> pa.Array:
            place, column = self._places[source[0]], by_cell[source[1]]
            if own is None:
                return pc.take(column.slice(self._starts[place] - start), self._features[place].numbers)
            return pc.take(column, pc.subtract(own[place], start) if start else own[place])

        return dict(zip(gather.values, self._each(values, gather.values.values()), strict=True))


def _key_type(given: pa.DataType) -> pa.DataType:
    return pa.int64() if pa.types.is_integer(given) else given if pa.types.is_floating(given) else pa.large_string()


def _repeated(column: Any, times: int) -> pa.ChunkedArray:
    return pa.chunked_array([column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column] * times)
