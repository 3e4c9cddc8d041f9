"""Options for reading text files. A field's metadata describes its command-line option."""

import codecs
from dataclasses import dataclass, field

from sqlenc.errors import DataError

# What DuckDB reads without an extension, by Python's name for it.
_ENCODINGS = {"utf-8": "utf-8", "utf-8-sig": "utf-8", "ascii": "utf-8", "iso8859-1": "latin-1"}
_ENCODINGS |= {"utf-16": "utf-16", "utf-16-le": "utf-16"}


@dataclass(frozen=True)
class Reading:
    """How a text file is spelled. What is left out is worked out from the file, or has its usual value."""

    delimiter: str | None = field(default=None, metadata={"metavar": "CHAR", "help": "What separates a file's fields."})
    encoding: str | None = field(default=None, metadata={"metavar": "NAME", "help": "Its text encoding, if not UTF-8."})
    decimal: str | None = field(default=None, metadata={"metavar": "CHAR", "help": "Its decimal mark, if not a point."})
    null: str | None = field(default=None, metadata={"metavar": "TEXT", "help": "Its text for missing, such as NA."})
    skip: int | None = field(default=None, metadata={"type": int, "metavar": "N", "help": "Lines above its header."})
    date_format: str | None = field(default=None, metadata={"metavar": "FORMAT", "help": "Its dates, as in %d/%m/%Y."})

    def __post_init__(self) -> None:
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise DataError(f"--delimiter is {self.delimiter!r}. Give one character, such as ';', or the word tab.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal is {self.decimal!r}. Give a point or a comma.")
        if self.skip is not None and not (isinstance(self.skip, int) and self.skip >= 0):
            raise DataError(f"--skip is {self.skip!r}. Give the number of lines above the header, from 0 up.")
        if self.date_format is not None and "%" not in self.date_format:
            raise DataError(f"--date-format is {self.date_format!r}. Write it with % codes, as in %d/%m/%Y.")

    @property
    def codec(self) -> str:
        """The encoding, as DuckDB names it."""
        try:
            return _ENCODINGS[codecs.lookup(self.encoding or "utf-8").name]
        except LookupError:
            raise DataError(
                f"--encoding is {self.encoding!r}, but only utf-8, utf-16 and latin-1 can be read. Most Western "
                "European Windows files are latin-1; save any other as UTF-8."
            ) from None
