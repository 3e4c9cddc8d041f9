"""Safe, stable names for generated columns and tables."""

import hashlib
import json
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

MAX_BYTES = 63  # PostgreSQL silently cuts longer names


def md5_60(text: str) -> int:
    """The first 15 hex digits of the MD5 of UTF-8 text: the dialects' primitive of this name, in Python."""
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:15], 16)


def digest(identity: object) -> str:
    """Six hex digits that tell apart things which would otherwise share a name."""
    return hashlib.md5(ascii(identity).encode(), usedforsecurity=False).hexdigest()[:6]


def slug(text: str) -> str:
    """Lower-case words joined by single underscores. Latin letters lose their accents; other scripts stay."""
    if not text.isascii():
        text = "".join(_plain(character) for character in unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"[^a-z0-9\x80-\uffff]+", "_", text.lower()).strip("_")


def _plain(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    if base.isascii():
        return base
    return character if unicodedata.category(character)[0] in "LMN" else "_"


def identifier(text: str, size: int = 30) -> str:
    """An ASCII slug that starts with a letter, for names that stand in SQL without quotes."""
    name = slug(text)
    if not (name and name.isascii()):
        name = f"c{digest(text)}"
    return shorten(name if name[0].isalpha() else f"c{name}", size)


def stem(name: str, size: int = 20) -> str:
    """An identifier that no other name shares."""
    return name if identifier(name, size) == name else _tagged(identifier(name, size), name, size)


def shorten(name: str, size: int = MAX_BYTES) -> str:
    """`name`, or as much of it as fits in `size` bytes beside its digest."""
    return name if len(name.encode()) <= size else _tagged(name, name, size)


def _tagged(name: str, identity: object, size: int = MAX_BYTES) -> str:
    return f"{name.encode()[: size - 7].decode(errors='ignore').rstrip('_')}_{digest(identity)}"


def crossed(columns: Iterable[str]) -> str:
    """What a column or a cross of columns is called."""
    return "_x_".join(columns)


def feature_name(columns: Iterable[str]) -> str:
    """What it is called in a model's tables. Only plain words go without quotes, so no two features share a name."""
    return " x ".join(name if re.fullmatch(r"\w+", name) else json.dumps(name, ensure_ascii=False) for name in columns)


def output_name(parts: Sequence[str]) -> str:
    """The name of an output column, before clashes with others are settled."""
    return shorten("_".join(slug(part) or digest(part) for part in parts))


def output_names(wanted: Sequence[tuple[str, ...]], taken: Iterable[str]) -> list[str]:
    """A unique name for each output column.

    Where several want one name, only a column that is spelled exactly so keeps it. The rest get a digest of their own
    spelling, so that order never decides what a name means.
    """
    names = [output_name(parts) for parts in wanted]
    claims = Counter(names)
    exact = Counter("_".join(parts) for parts in wanted)
    namer = Namer(taken)
    result = []
    for name, parts in zip(names, wanted, strict=True):
        keeps = claims[name] == 1 or ("_".join(parts) == name and exact[name] == 1)
        result.append(namer.claim(name if keeps else _tagged(name, parts)))
    return result


class Namer:
    """Hands out names that are unique ignoring case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}

    def claim(self, wanted: str) -> str:
        """A name that nothing else has."""
        name = shorten(wanted)
        while name.casefold() in self._taken:
            name = _tagged(wanted, name)
        self._taken.add(name.casefold())
        return name

    def numbered(self, wanted: str) -> str:
        """The same, with a number in the place of a digest."""
        return self.claim(next(name for name in _numbered(wanted) if name.casefold() not in self._taken))


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def comment(text: str, width: int = 120) -> str:
    """Any text, as SQL comment lines."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, width, initial_indent="-- ", subsequent_indent="-- ")
