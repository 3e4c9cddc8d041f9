"""The part of a spec's own SQL that means the same in SQLite: tests of columns against literals, and `substr`.

Arithmetic and other functions are left out, as engines differ on them without an error: 7 / 2 is 3 in SQLite.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlenc.compiler.dialects import Dialect
from sqlenc.compiler.facts import Kind

_EXACT_TEXT = ("duckdb", "postgresql", "sqlite")  # they compare and cut text by its characters, whatever the collation

_COLUMN = r'(?:"(?P<quoted>[^"]+)"|(?P<bare>[^\W\d]\w*)\b)'
_NUMBER = r"-?\d{1,15}(?:\.\d{1,15})?(?![\w.])"
_TEXT = r"'(?:[^'\\]|'')*'(?!')"
# Text that an engine would not read as a number, a time, a boolean or a UUID, and so is compared with text.
_WORD = r"(?='[^\x00-@])(?!'(?:[tfyn]|true|false|yes|no|on|off|nan|inf\w*|now|today|epoch|[a-f\d-]{32,})')" + _TEXT
_TESTS = {
    "any": r"is\s+(?:not\s+)?null\b",
    "float": rf"(?:[<>!]?=|<>|[<>])\s*{_NUMBER}|(?:not\s+)?between\s+{_NUMBER}\s+and\s+{_NUMBER}"
    rf"|(?:not\s+)?in\s*\(\s*{_NUMBER}(?:\s*,\s*{_NUMBER})*\s*\)",
    "text": rf"(?:!?=|<>)\s*{_WORD}|(?:not\s+)?in\s*\(\s*{_WORD}(?:\s*,\s*{_WORD})*\s*\)",
}
_PART = re.compile(
    rf"\s*(?:(?:then|else)\s+(?:(?P<result>-?\d{{1,15}}(?![\w.])|{_TEXT})|null\b|(?=case\b))"
    rf"|(?:and|or|not|case|when|end)\b|[()]"
    rf"|{_COLUMN}\s*(?:{'|'.join(f'(?P<{kind}>{test})' for kind, test in _TESTS.items())}))\s*",
    re.IGNORECASE | re.ASCII,
)
_SUBSTR = re.compile(rf"\s*substr(?:ing)?\s*\(\s*{_COLUMN}(?P<text>(?:\s*,\s*[1-9]\d{{0,8}}){{1,2}}\s*\))\s*", re.I)


@dataclass(frozen=True)
class Portable:
    parts: tuple[re.Match[str], ...]
    kinds: tuple[Kind, ...]  # those that an engine may give its values

    @classmethod
    def of(cls, sql: str, engine: str) -> "Portable | None":
        """None unless all of an expression, which this engine has accepted, is portable."""
        if whole := _SUBSTR.fullmatch(sql):
            return cls((whole,), ("text",)) if engine in _EXACT_TEXT else None
        parts: list[re.Match[str]] = []
        while (start := parts[-1].end() if parts else 0) < len(sql):
            part = _PART.match(sql, start)
            # Other engines compare text by a collation, and some read "a name" as text.
            if not part or ((part["text"] or part["quoted"]) and engine not in _EXACT_TEXT):
                return None
            parts.append(part)
        results = {part["result"].startswith("'") for part in parts if part["result"]}
        if len(results) > 1:
            return None
        return cls(tuple(parts), ("boolean", "integer") if not results else ("text",) if any(results) else ("integer",))

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column that it reads, with the type of parameter that this needs."""
        return list(filter(None, map(_column, self.parts)))

    def written(self, d: Dialect, holder: Callable[[str, str], str]) -> str:
        """The SQL. `holder` gives the column that stands for each of `columns`."""

        def rewritten(part: re.Match[str]) -> str:
            if (column := _column(part)) is None:
                return part[0].strip()
            name, rest = d.quote(holder(*column)), part[column[1]]
            if column[1] == "float":
                rest = re.sub(_NUMBER, lambda number: d.number(float(number[0])), rest)
            return f"substr({name}{rest}" if part.re is _SUBSTR else f"{name} {rest}"

        return " ".join(map(rewritten, self.parts))


def _column(part: re.Match[str]) -> tuple[str, str] | None:
    name, found = part["quoted"] or part["bare"], part.groupdict()
    return (name, next(kind for kind in _TESTS if found.get(kind))) if name else None
