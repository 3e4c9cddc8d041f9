"""The hashing trick: no vocabulary, and so nothing to fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from sqlenc.compiler.options import Name
from sqlenc.compiler.plan import ref
from sqlenc.compiler.row import Row
from sqlenc.compiler.scope import Key, Lookup
from sqlenc.compiler.tables import ROWS, Grouping
from sqlenc.encoders.base import MAX_COLUMNS, Encoding, Feature, Output, check_width

_NARROWER = "Use fewer `buckets`, or `layout: index` or `layout: sparse`."


@dataclass(frozen=True)
class Entry:
    """What one feature puts in a row's buckets: one `amount` in one `bucket`, or all that `table` has for `key`."""

    bucket: str | None = None
    amount: str | None = None
    table: str | None = None
    key: str | None = None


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

    def known(self, row: Row, feature: Feature) -> str | None:
        return None

    def encode(self, row: Row, features: list[Feature]) -> Iterator[Output]:
        if self.layout == "index":
            yield from super().encode(row, features)
            return
        check_width(row.inputs, self.size, "hash with `layout: wide`", _NARROWER)
        columns = tuple(dict.fromkeys(name for feature in features for name in feature.columns))
        hits = [self._hits(row, feature) for feature in features]
        for bucket in range(self.size):
            total = row.d.as_integer(row.sql.hashing.total([each[bucket] for each in hits]))
            description = f"The {'signed ' * self.signed}count of {', '.join(columns)} in hash bucket {bucket}."
            yield Output((self.prefix or "hash", str(bucket)), total, description, "integer", columns)

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        entry = self._entry(row, feature)
        if row.compact:
            yield Output(("hash",), row.sql.hashing.entry(entry.bucket, entry.amount), "", "integer", span=self.size)
            return
        description = f"The first 15 hex digits of the MD5 of <column>=<value> for {feature}, modulo {self.size}."
        yield Output(("hash",), str(entry.bucket), description, "integer")
        if self.signed:
            yield Output(("hash", "sign"), str(entry.amount), f"The sign of the hash of {feature}.", "integer")

    def entries(self, row: Row, features: list[Feature]) -> list[Entry]:
        """What the sparse layout lists."""
        if not self.tokens:
            return [self._entry(row, feature) for feature in features]
        tokens = [self._tokens(row, feature) for feature in features]
        return [Entry(table=step.table, key=of.keys[0].value) for of, step in tokens]

    def _entry(self, row: Row, feature: Feature) -> Entry:
        if row.d.hashes_distinct and self.layout != "sparse":
            return self._hashed_once(row, feature)
        hashed = row.inputs.value_hash(feature.columns)
        return Entry(row.sql.hashing.bucket(hashed, self.size), row.sql.hashing.sign(hashed, self.signed))

    def _hashed_once(self, row: Row, feature: Feature) -> Entry:
        of, description = row.tables.grouping(feature.columns), f"The bucket of each {feature} that is to be encoded."
        options = self.size, self.signed
        render = partial(row.sql.hashing.distinct, ref(ROWS), feature.columns, of.keys, *options)
        step = row.tables.add("hashes", of, of.keys, description, render, variant=options, role="view")
        amount = row.scope.pull(of.name, step, "amount") if self.signed else "1"
        return Entry(row.d.as_integer(row.scope.pull(of.name, step, "bucket")), amount)

    def _hits(self, row: Row, feature: Feature) -> list[str]:
        """What the feature adds to each bucket."""
        sql = row.sql
        if not self.tokens:
            entry, name = self._entry(row, feature), row.tables.grouping(feature.columns).name
            bucket = row.scope.let(name, "bucket", str(entry.bucket))
            amount = row.scope.let(name, "sign", str(entry.amount)) if self.signed else entry.amount
            return [sql.hashing.hit(bucket, place, amount) for place in range(self.size)]
        of, tokens = self._tokens(row, feature)
        description = f"The buckets that {of.about} fills."
        bags = row.tables.add(
            "bags", of, of.keys, description, lambda: sql.hashing.pivoted(tokens.table, self.size), variant=feature.id
        )
        return [sql.values.or_else(row.scope.pull(of.name, bags, f"bucket_{place}")) for place in range(self.size)]

    def _tokens(self, row: Row, feature: Feature) -> tuple[Grouping, Lookup]:
        of = row.tables.grouping(feature.columns)
        separator = self.tokens if isinstance(self.tokens, str) else " "
        if self.tokens is True:
            spaced = row.scope.let(of.name, "words", row.sql.tokens.spaced(of.keys[0].value))
            of = Grouping(of.name, (Key(spaced, "category", "text"),), of.about)
        return of, row.tables.add(
            "tokens",
            of,
            (),
            f"The bucket of each token in {of.about} that is to be encoded.",
            lambda: row.sql.hashing.token_buckets(
                ref(ROWS), of.keys[0].value, feature.columns[0], separator, self.size, self.signed
            ),
            variant=feature.id,
        )
