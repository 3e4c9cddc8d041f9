"""Numbers the distinct values of columns, with Arrow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sqlenc.errors import DataError
from sqlenc.io.datafile import DAMAGED
from sqlenc.io.sources import Opened

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_SAMPLE = 2000  # rows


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
    if column.type == pa.string_view():  # in which Arrow would number NULL as empty text
        column = column.cast(pa.large_string())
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
        held = [
            (each.name, each.type.value_type if pa.types.is_dictionary(each.type) else each.type) for each in schema
        ]
        read_as = opened.source.columns.get  # a column without values may have been given another type
        return {
            (name, kind)
            for name, kind in held
            if (kind in _TEXTS if read_as(name) == "text" else pa.types.is_signed_integer(kind))
        }

    if opened.rows is not None:
        return frozenset(dict(plain(opened.rows.schema)))
    with suppress(pa.ArrowException, OSError):  # they are not Parquet, or only DuckDB can read them
        return frozenset(dict(set.intersection(*(plain(pq.read_schema(file.path)) for file in opened.files))))
    return frozenset()


def slowest_first(opened: Opened, columns: Mapping[str, str]) -> list[str]:
    """The keys of `columns`, those with the most distinct values first, so that no thread is left to finish alone."""
    if opened.rows is not None:
        sizes = {name: len(opened.rows[name].chunk(0)[:_SAMPLE].unique()) for name in columns.values()}
    else:
        sizes = {}
        with suppress(pa.ArrowException, OSError, IndexError):  # reading the columns will say what is wrong
            group = pq.read_metadata(opened.files[0].path).row_group(0)
            sizes = {
                each.path_in_schema: each.total_compressed_size for each in map(group.column, range(group.num_columns))
            }
    return sorted(columns, key=lambda key: -sizes.get(columns[key], 0))


def number_plain(opened: Opened, name: str) -> Numbered:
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
    """Only the pairs that occur get a number."""
    pairs = number(pc.add(pc.multiply(left.numbers, pa.scalar(right.size, pa.int64())), right.numbers))
    first, second = np.divmod(pairs.columns[0].to_numpy(), right.size)
    columns = [each.take(first) for each in left.columns] + [each.take(second) for each in right.columns]
    return Numbered(pairs.numbers, tuple(columns))


def _key_type(given: pa.DataType) -> pa.DataType:
    return pa.int64() if pa.types.is_integer(given) else given if pa.types.is_floating(given) else pa.large_string()
