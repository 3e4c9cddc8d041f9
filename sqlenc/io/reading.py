"""Options for reading text files. A field's metadata describes its command-line option."""

import io
from dataclasses import dataclass, field

from sqlenc.errors import DataError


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
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise DataError(
                f"--encoding is {self.encoding!r}. Give a Python codec, such as cp1252 or utf-16."
            ) from None
