"""The failures that sqlenc expects. Each message says where, what, and what to do."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# A URL that has been through pathlib has one slash. "user:password@" is how messages show the form of a URL.
_PASSWORD = re.compile(r"(\w\w:/+[^:/\s]*:)(?!password@)(?:\S*|[^\d\s][^@\n]*(?:@\S*)?)@")
_SECRET_QUERY = re.compile(r"(?i)(\w\w:/[^\s?]*\?)\S*(?:pass|pwd|secret|token|credential|key)\S*")


def without_passwords(text: str) -> str:
    """`text`, with the password of any URL in it hidden."""
    return _SECRET_QUERY.sub(r"\1***", _PASSWORD.sub(r"\1***@", text))


class SqlencError(Exception):
    """Base of every expected failure. A URL may have been given for anything that a message quotes."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class SpecError(SqlencError):
    """The spec is invalid, or asks for something that the engine cannot do."""


class DataError(SqlencError):
    """The source or the destination does not suit the spec."""


class ModelError(SqlencError):
    """A stored model is missing, damaged, or in the way."""


class DatabaseError(SqlencError):
    """The engine could not be reached, or refused a statement, which `sql` then holds."""

    def __init__(self, message: str, sql: str | None = None) -> None:
        super().__init__(message)
        self.sql = sql


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    known = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(str(name).lower(), known, n=1):
        return f"Did you mean {known[near[0]]!r}?"
    return f"Choose from: {listed(known.values(), most=20)}." if known else "There are none."


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    shown = [str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
