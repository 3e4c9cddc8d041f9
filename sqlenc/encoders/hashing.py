"""The hashing trick: no vocabulary, and so nothing to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.expressions import Expr, Text, column, compare, d, sql, when
from sqlenc.compiler.names import identifier
from sqlenc.compiler.options import Name
from sqlenc.compiler.queries import Key, Query, Rows
from sqlenc.compiler.requests import Grouping
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import Scheme
from sqlenc.compiler.tables import Lookup, Table
from sqlenc.encoders.base import MAX_COLUMNS, Encoding, Entry, Feature, Output, check_width
from sqlenc.encoders.tokens import tokens

_NARROWER = "Use fewer `buckets`, or `layout: index` or `layout: sparse`."


@dataclass(frozen=True)
class Hashes(Table):
    """The `bucket` and the `amount` of each distinct value that is to be encoded, or of each of its tokens."""

    name, is_fitted = "hashed_values", False

    encoder: "Hash" = field(compare=False)
    feature: Feature

    @property
    def reads_distinct(self) -> bool:
        return not self.encoder.tokens

    def build(self, scheme: Scheme, groups: Sequence[Grouping]) -> Query:
        keys, encoder, names = groups[0].keys, self.encoder, self.feature.columns
        if encoder.tokens:
            table = tokens(
                Rows.for_(keys[0].value), keys[0].value, " " if encoder.tokens is True else str(encoder.tokens)
            )
            passed: dict[str, Expr] = {"category": column("source", "cell")}
            values: list[Expr] = [column("source", "token")]
        else:
            table = scheme.stats.distinct(groups[0])
            passed = {key.column: column("source", key.column) for key in keys}
            values = list(passed.values())
        entry = encoder.entry(sql.hashing.hash(names, values, [key.kind for key in keys]))
        select = sql.select.rows(
            table, "source", [], passed | {"bucket": d.as_short(entry.bucket), "amount": entry.amount}
        )
        hashes = Query(self.name, f"The bucket of each {self.feature}.", select, keys)
        if not (encoder.tokens and encoder.layout == "wide"):
            return hashes
        return replace(
            hashes, description="What each cell adds to each bucket.", select=sql.hashing.pivoted(hashes, encoder.size)
        )


class Hash(Encoding):
    """The bucket that the value's hash falls in."""

    type: Literal["hash"]
    buckets: int | None = Field(None, ge=1, le=2**31 - 1)
    """2^20 by default; 32 for the wide layout."""
    signed: bool = False
    """Give each value a sign, so that collisions cancel on average."""
    layout: Literal["index", "wide", "sparse"] = "index"
    """A bucket number for each column; a column for each bucket; or a row for each bucket that is filled."""
    tokens: Annotated[
        Annotated[bool, Tag("white space")] | Annotated[Name, Tag("separator")],
        Discriminator(lambda given: "white space" if isinstance(given, bool) else "separator"),
    ] = False
    """Split the text first: true for white space, or a separator."""
    unseen: Literal["default"] = "default"
    """A hash has no unseen values."""

    @model_validator(mode="after")
    def _fits_layout(self) -> Self:
        if self.layout == "wide" and self.size > MAX_COLUMNS:
            raise ValueError(f"{self.size:,} buckets are too many columns for `layout: wide`. {_NARROWER}")
        if self.tokens and self.layout == "index":
            raise ValueError("`tokens` fills several buckets a row, so it needs `layout: wide` or `layout: sparse`")
        return self

    @property
    def size(self) -> int:
        return self.buckets or (32 if self.layout == "wide" else 2**20)

    @property
    def shares_outputs(self) -> bool:
        return self.layout != "index"

    @property
    def hashes(self) -> bool:
        return True

    @property
    def splits(self) -> bool:
        return bool(self.tokens)

    def entry(self, hashed: Expr) -> Entry:
        """The sign is the hash's top bit, which makes collisions cancel in expectation."""
        return Entry(when(hashed < 2**59, 1, -1) if self.signed else Text("1"), d.mod(hashed, self.size))

    def encode(self, row: Row, features: list[Feature]) -> Iterator[Output]:
        columns = tuple(dict.fromkeys(name for feature in features for name in feature.columns))
        if self.layout == "index":
            yield from super().encode(row, features)
        elif self.layout == "sparse":
            meanings = {"bucket": "A hash bucket that the row fills.", "value": "What the row adds to the bucket."}
            # `entries` gives these columns their values. The sum is never run: it tells the planner what they read.
            entries = [
                part for each in features for entry in [self._entry(row, each)] for part in (entry.bucket, entry.amount)
            ]
            yield from (
                Output((name,), sql.hashing.total(entries), text, "integer", columns) for name, text in meanings.items()
            )
        else:
            check_width(row.inputs, self.size, "hash with `layout: wide`", _NARROWER)
            hits = [self._hits(row, feature) for feature in features]
            for bucket in range(self.size):
                total = d.as_integer(sql.hashing.total([each[bucket] for each in hits]))
                description = f"The {'signed ' * self.signed}count of {', '.join(columns)} in hash bucket {bucket}."
                yield Output((self.prefix or "hash", str(bucket)), total, description, "integer", columns)

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        entry = self._entry(row, feature)
        description = f"The first 15 hex digits of the MD5 of <column>=<value> for {feature}, modulo {self.size}."
        yield Output(("hash",), d.as_integer(entry.bucket), description, "integer")
        if self.signed:
            yield Output(("hash", "sign"), entry.amount, f"The sign of the hash of {feature}.", "integer")

    def entries(self, row: Row, features: list[Feature], outputs: list[Output]) -> Iterator[tuple[int, list[Entry]]]:
        if self.layout == "wide":
            return super().entries(row, features, outputs)
        entries = [self._entry(row, feature) for feature in features]
        return iter([(self.size, entries)] if self.shares_outputs else [(self.size, [each]) for each in entries])

    def _entry(self, row: Row, feature: Feature) -> Entry:
        if self.tokens:
            return Entry(
                self._hashed(row, feature, "amount").or_else(),
                self._hashed(row, feature, "bucket").or_else(),
                several=True,
            )
        if row.inputs.d.hashes_distinct:
            return Entry(
                self._hashed(row, feature, "amount") if self.signed else Text("1"), self._hashed(row, feature, "bucket")
            )
        return self.entry(row.inputs.value_hash(feature.columns))

    def _hits(self, row: Row, feature: Feature) -> list[Expr]:
        """What the feature adds to each bucket."""
        if self.tokens:
            return [self._hashed(row, feature, f"bucket_{place}").or_else() for place in range(self.size)]
        entry, name = self._entry(row, feature), identifier(str(feature))
        assert entry.bucket
        bucket, amount = entry.bucket.named(f"{name}_bucket"), entry.amount.named(f"{name}_sign") if self.signed else 1
        return [when(compare(bucket, "=", place), amount, 0) for place in range(self.size)]

    def _hashed(self, row: Row, feature: Feature, name: str) -> Expr:
        inputs, group = row.inputs, row.inputs.grouping(feature.columns)
        if self.tokens is True:
            key = inputs.key(feature.columns[0])
            words = inputs.value(f"{identifier(group.name)}__words", lambda: sql.tokens.spaced(key), group, kind="text")
            group = Grouping(group.name, (Key("category", "text", words),))
        return Lookup(Hashes(self, feature), group, name)
