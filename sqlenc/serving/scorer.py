"""A model as one prepared SQLite statement. docs/serving.md describes the file."""

# ruff: noqa: B905 (`strict`, even if false, takes a scorer's call 0.2 microseconds longer)

import os
import re
import reprlib
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlenc.compiler.names import md5_60
from sqlenc.errors import DatabaseError, DataError, ModelError, suggest
from sqlenc.serving.parameters import Parameter

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"SQLE")
FUNCTIONS: dict[str, Any] = {
    "md5_60": lambda text: None if text is None else md5_60(text),
    "regexp": lambda pattern, text: None if text is None else bool(re.fullmatch(pattern, str(text))),
}


def connect() -> sqlite3.Connection:
    """An empty database in memory, with the functions that a statement may need."""
    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    for name, function in FUNCTIONS.items():
        db.create_function(name, function.__code__.co_argcount, function, deterministic=True)
    return db


class Scorer:
    """Encodes one row at a time, from a snapshot of a model. `Encoder.scorer` and `load_scorer` make one.

    Attributes:
        name, generation: those of the model.
        inputs: the type of each value that a row gives, by its key.
        columns: the names of the encoded columns.
        statement: the SQL that each call runs.
    """

    def __init__(self, db: sqlite3.Connection, held: Mapping[Path, str] | None = None) -> None:
        def table(name: str) -> list[dict[str, Any]]:
            rows = db.execute(f"select * from {name} order by rowid")
            return [dict(zip((each[0] for each in rows.description), row, strict=True)) for row in rows]

        db.execute("pragma query_only = on")
        db.execute("begin")  # one transaction for all calls, which would otherwise each start and end their own
        self._db, self._execute, self._lock, self._held = db, db.cursor().execute, threading.Lock(), held or {}
        (about,) = table("scorer")
        self.name: str = about["model"]
        self.generation: int = about["generation"]
        self.statement: str = about["statement"]
        self.columns: list[str] = [each["name"] for each in table("outputs")]
        self._columns, self._is_sparse = tuple(self.columns), about["layout"] == "sparse"
        self._parameters = [Parameter(*(each[field] for field in Parameter._fields)) for each in table("parameters")]
        self.inputs: dict[str, str] = {}
        for each in self._parameters:
            self.inputs.setdefault(each.name, each.type)
        required = [each for each in self._parameters if each.required]
        self._pick = _picker([each.name for each in required])
        self._types = [each.bound_as_is for each in required]
        padded = [place for place, each in enumerate(required) if each.padded_as == "digits"]
        self._padded = _picker(padded) if padded else None  # the values in which 13.0 would stand for 13
        self._readers = [(each.bound_as_is if each.padded_as == "text" else None, each.read) for each in required]
        self._optional = [each for each in self._parameters if not each.required]  # which come last
        self._refusals = {each["number"]: each for each in table("refusals")}

    def __repr__(self) -> str:
        return f"<sqlenc.Scorer {self.name!r}, generation {self.generation}>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _from_bytes, (self._db.serialize(),)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row's encoded columns, as `transform` gives them, with None for NULL. Other keys are ignored.

        With `layout: sparse`, `bucket` and `value` are lists.
        """
        try:
            values = self._pick(row)
            if [*map(type, values)] != self._types or (self._padded and ".0" in "".join(self._padded(values))):
                values = [v if type(v) is plain else read(v) for v, (plain, read) in zip(values, self._readers)]
            for each in self._optional:
                values = [*values, each.read(row[each.name] if each.name in row else self._find(row, each))]
            with self._lock:
                rows = self._execute(self.statement, values).fetchall()
        except (LookupError, TypeError, ValueError, OverflowError, sqlite3.Error):
            rows = None
        if rows is None:  # outside the handler, so that a service's log shows only the error that explains
            rows = self._run_carefully(row)
        if self._is_sparse:
            return {name: [each[place] for each in rows] for place, name in enumerate(self._columns)}
        return dict(zip(self._columns, rows[0]))

    def _run_carefully(self, row: Any) -> list[Any]:
        """Finds keys that are in another case or left out, and explains what is wrong."""
        if not hasattr(row, "keys") or hasattr(row, "columns"):
            raise DataError(
                f"A scorer takes one row as a dict, not a {type(row).__name__}. For many rows, use `transform`."
            )
        given, values = {}, []
        for each in self._parameters:
            given[each.name] = value = self._find(row, each)
            try:
                values.append(each.read(value))
            except ValueError as error:
                raise DataError(f"The row's {each.name!r} is {_shown(value)}. {error}") from None
        try:
            with self._lock:
                return self._execute(self.statement, values).fetchall()
        except sqlite3.Error as error:
            number = re.search(r"sqlenc refusal (\d+)", str(error))
            if number is None:
                raise DatabaseError(f"SQLite could not score the row: {error}.", self.statement) from None
        refusal = self._refusals[int(number[1])]
        names = refusal["keys"].split("\n")
        found = ", and ".join(f"{name!r} is {_shown(value)}" for name, value in given.items() if name in names)
        raise DataError(f"The row's {found}. {refusal['message']}" if found else refusal["message"])

    def _find(self, row: Any, parameter: Parameter) -> Any:
        name, keys = parameter.name, [key for key in row.keys() if isinstance(key, str)]  # noqa: SIM118
        alike = [name] if name in keys else [key for key in keys if key.casefold() == name.casefold()]
        if alike[1:]:
            raise DataError(f"The row has the keys {alike}, so {name!r} is ambiguous. Spell one of them that way.")
        if not alike and parameter.required:
            others = [key for key in keys if key not in self.inputs]
            hint = suggest(name, others)
            raise DataError(
                f"The row has no {name!r}. Give it, as None (null) if its value is missing."
                + (f" {hint}" if hint.endswith("?") else "")
            )
        return row[alike[0]] if alike else None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a SQLite file for `load_scorer`, or for a service in any language. It appears whole or not at all."""
        from sqlenc.io.guard import check_file
        from sqlenc.io.partial import PartialFile

        check_file(final := Path(path).expanduser(), self._held, overwrite=overwrite)
        with self._lock:
            data = self._db.serialize()
        file = PartialFile(final, overwrite=overwrite)
        try:
            with file.writing() as partial, partial.open("wb") as written:
                written.write(data)
                written.flush()
                os.fsync(written.fileno())
            file.publish()
        finally:
            file.discard()


def _picker(keys: Sequence[str | int]) -> Callable[[Any], Sequence[Any]]:
    """A function that gives the values at these keys. For one key, `itemgetter` would not give a sequence."""
    return itemgetter(*keys) if keys[1:] else lambda values: [values[key] for key in keys]


def _shown(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 80
    return "too large" if isinstance(value, int) and abs(value) > 10**80 else brief.repr(value)


def _from_bytes(data: bytes) -> Scorer:
    with closing(connect()) as held:
        held.deserialize(data)
        held.backup(db := connect())
    return Scorer(db)


def load_scorer(path: str | os.PathLike[str]) -> Scorer:
    """The scorer that `Scorer.save` or `sqlenc export` wrote. It is read into memory, so the file may then change."""
    file, again = Path(path).expanduser(), "Make one with `sqlenc export NAME --out FILE`."
    if not file.is_file():
        raise ModelError(f"There is no file {file}. {again}")
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as saved:
            mark, version = (
                saved.execute(f"pragma {each}").fetchone()[0] for each in ("application_id", "user_version")
            )
            if mark != APPLICATION_ID:
                raise ModelError(f"{file} is not a scorer. {again}")
            if version > FORMAT:
                raise ModelError(f"{file} has format {version}, and this sqlenc reads up to {FORMAT}. Upgrade sqlenc.")
            saved.backup(db := connect())
        return Scorer(db)
    except (sqlite3.Error, KeyError, ValueError) as error:
        raise ModelError(f"{file} is not a scorer, or is damaged: {error}. {again}") from None
