"""Seeded click-log data: an id, categorical columns with Zipf-like frequencies, and a target that depends on them."""

from dataclasses import astuple, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LEVELS = [6, 25, 120, 900, 5_000, 20_000, 80_000, 300_000]  # at 2 million rows, about 245,000 of the last occur
CHUNK = 2_000_000
DAYS = 100  # that `stamped` rows span


@dataclass(frozen=True)
class Data:
    rows: int = 2_000_000
    keys: str = "text"  # text, integers, categorical, near-unique, long, nulls, millions, few, tags, plain or floats
    width: int = 8
    target: str = "binary"  # binary, number, classes (20 of them) or three (adds `y2` and `y3`)
    timed: bool = False  # adds `day`
    weighted: bool = False  # adds `weight`
    stamped: bool = False  # adds `amount`, and `ts`, which rises from row to row

    @property
    def columns(self):
        return [f"c{place}" for place in range(self.width)]

    @property
    def file_name(self):
        return "-".join(map(str, astuple(self))) + ".parquet"

    def write(self, path):
        rng = np.random.default_rng(0)
        columns = [self._column(rng, place) for place in range(self.width)]
        writer = None
        for start in range(0, self.rows, CHUNK):
            chunk = self._chunk(rng, columns, start, min(CHUNK, self.rows - start))
            writer = writer or pq.ParquetWriter(path, chunk.schema, use_dictionary=self.keys != "plain")
            writer.write_table(chunk, row_group_size=122_880)
        writer.close()

    def _column(self, rng, place):
        """A column's values, their cumulative frequencies and their effects on the target."""
        levels, skew = LEVELS[place % len(LEVELS)], 0.9
        if self.keys == "near-unique" and place >= 6:
            levels, skew = 2 * self.rows, 0
        if self.keys == "millions" and place == 7:
            levels = 5_000_000
        if self.keys == "few":
            levels = 25
        numbers = np.sort(np.arange(levels) * 2654435761 % 2**32)
        if self.keys == "integers":
            values = pa.array(numbers)
        elif self.keys == "floats":
            values = pa.array(numbers / 2**32)
        elif self.keys == "tags":
            values = pa.array(
                ["|".join(f"t{bit}" for bit in range(7) if code + 1 >> bit & 1) for code in range(levels)]
            )
        else:
            prefix = "https://www.example.com/a/rather/long/path/to/a/landing/page?campaign=" * (self.keys == "long")
            values = pa.array([f"{prefix}{number:08x}" for number in numbers.tolist()])
        weights = 1 / np.arange(1, levels + 1) ** skew
        return values, np.cumsum(weights / weights.sum()), rng.normal(0, 0.85 / self.width**0.5, levels)

    def _chunk(self, rng, columns, start, rows):
        table, signal = {"id": np.arange(start, start + rows)}, rng.logistic(size=rows) - 1
        for name, (values, cumulative, effects) in zip(self.columns, columns, strict=True):
            codes = np.minimum(np.searchsorted(cumulative, rng.random(rows)), len(values) - 1)
            if start == 0 and len(values) <= 25:
                codes[: len(values)] = range(len(values))  # category_encoders numbers values as they first appear
            signal += effects[codes]
            table[name] = values.take(pa.array(codes, mask=rng.random(rows) < 0.2 if self.keys == "nulls" else None))
        if self.timed:
            table["day"] = table["id"] * 30 // self.rows
        if self.weighted:
            table["weight"] = rng.lognormal(size=rows)
        if self.stamped:
            microseconds = ((table["id"] + rng.random(rows) / 2) * DAYS * 86_400e6 / self.rows).astype(int)
            table["ts"] = np.datetime64("2024-01-01", "us") + microseconds
            table["amount"] = rng.lognormal(3, size=rows).round(2)
        if self.target == "three":
            table |= {name: (signal + rng.logistic(size=rows) > 0).astype(int) for name in ("y2", "y3")}
        if self.target == "classes":
            table["y"] = pa.array([f"k{k:02}" for k in range(20)]).take(np.clip(2 * signal + 12, 0, 19).astype(int))
        else:
            table["y"] = signal if self.target == "number" else (signal > 0).astype(int)
        return pa.table(table)
