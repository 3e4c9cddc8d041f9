"""A data file: which files a name stands for, their format, the values in their folders, and their faults."""

import csv
import glob
import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from sqlenc.engines.base import QUERY
from sqlenc.errors import DatabaseError, DataError, listed

_FORMATS = {"csv": "csv", "tsv": "csv", "txt": "csv", "jsonl": "json", "ndjson": "json", "json": "json"}
_FORMATS |= {"parquet": "parquet", "pq": "parquet"}
_COMPRESSIONS = {"gz": "gzip", "zst": "zstd"}
_WORKBOOKS = ("xlsx", "xlsm", "xls", "ods")
_FOREIGN = ("zip", "bz2", "xz", "feather")
_ENDING = re.compile(rf"(?i)(?:\.(\w+?))?(?:\.({'|'.join(_COMPRESSIONS)}))?$")

DAMAGED = "The file may be damaged or cut short; make it again."

# DuckDB's words for what is wrong with a file, and ours.
_FAULTS = {
    r"Expected Number of Columns: (\d+) Found: (\d+)": "fields in the header: {0}; in this row: {1}. "
    "Correct the row, or say how the file is laid out (--delimiter, --skip).",
    r"(?i)invalid unicode|UTF-8": "the text is not UTF-8. Name its encoding with --encoding, such as cp1252.",
    r"unterminated quote|invalid state": "a quote is not closed. Close it, and double any quote inside a quoted field.",
    r"(?i)maximum line size|field larger": "the row is longer than 2 MB. Check for an open quote, or use Parquet.",
    r"zero-length delimited identifier": "a key is empty. Give it a name.",
    r"has duplicate key (\".*\")": "an object has the key {0} twice. Remove one.",
    r"Malformed JSON": "this is not valid JSON. Every line must be one JSON object, in UTF-8.",
    r"No space left|Disk quota|File too large": "the disk is full. Free some space, or use another disk.",
}


@dataclass(frozen=True)
class DataFile:
    path: Path
    folders: Mapping[str, str | None] = field(default_factory=dict)  # from folders named key=value
    version: object = None  # as it was when `find` found it

    def __str__(self) -> str:
        return str(self.path)

    @property
    def literal(self) -> str:
        """The path, such that DuckDB takes nothing in it for a wildcard or a URL."""
        return glob.escape(str(self.path.absolute()))

    @property
    def _ending(self) -> tuple[str, ...]:
        found = _ENDING.search(self.path.name.lower())
        assert found
        return found.groups("")

    @property
    def extension(self) -> str:
        return self._ending[0]

    @property
    def compression(self) -> str:
        return _COMPRESSIONS.get(self._ending[1], "none")

    @property
    def delimiter(self) -> str:
        """The one that goes with its extension."""
        return "\t" if self.extension in ("tsv", "txt") else ","

    @property
    def format(self) -> str:
        """csv, json or parquet."""
        if self.extension in _WORKBOOKS:
            raise DataError(f"{self} is an Excel or other workbook, which sqlenc cannot use. Use CSV instead.")
        if self.extension not in _FORMATS or (_FORMATS[self.extension] == "parquet" and self.compression != "none"):
            raise DataError(
                f"The format of {self} is not known from its name. Use .parquet, or .csv, .tsv or .jsonl, which "
                "may be followed by .gz or .zst."
            )
        return _FORMATS[self.extension]

    def verify_unchanged(self) -> None:
        if _version(self.path) != self.version:
            raise DataError(f"{self} changed while it was being read. Run this again when nothing is writing to it.")

    @contextmanager
    def open(self, encoding: str | None) -> Iterator[io.TextIOWrapper]:
        """Its text, with line ends as they are."""
        try:
            with self._text(encoding, "strict") as text:
                yield text
        except UnicodeDecodeError:
            with self._text(encoding, "replace") as text:
                line = next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
            raise DataError(
                f"{self}, line {line}: the text is not {encoding or 'UTF-8'}. Name its encoding with --encoding, "
                "such as cp1252 (Western Windows), cp1251, shift_jis or utf-16."
            ) from None
        except UnicodeError as error:
            raise DataError(f"{self} is not {encoding}: {error}. Give another --encoding, such as utf-16-le.") from None
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise DataError(f"{self}: {_explained(str(error), DAMAGED)}") from None

    def _text(self, encoding: str | None, errors: str) -> io.TextIOWrapper:
        if self.compression == "zstd":
            import pyarrow as pa

            stream = pa.input_stream(self.path, "zstd")
        else:
            stream = gzip.open(self.path) if self.compression == "gzip" else self.path.open("rb")  # noqa: SIM115
        return io.TextIOWrapper(stream, encoding or "utf-8", errors, newline="")


def _version(path: Path) -> object:
    with suppress(OSError):
        found = path.stat()
        return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


def is_file(name: str | os.PathLike[str]) -> bool:
    """Whether a source or destination names a file, not a table."""
    if not isinstance(name, str):
        return True
    if name.endswith(('"', "`")):
        return False
    is_path = bool(re.search(r"[/\\*]", name)) and not QUERY.match(name)
    return is_path or DataFile(Path(name)).extension in (*_FORMATS, *_WORKBOOKS, *_FOREIGN)


def find(pattern: str) -> list[DataFile]:
    """The files that a path, a glob or a folder of Parquet files stands for, in sorted order."""
    path = Path(os.path.expanduser(pattern))
    if os.path.isfile(path):
        return [DataFile(path, {}, _version(path))]
    # A folder that exists is taken literally, whatever its name holds.
    root = next((folder for folder in (path, *path.parents) if os.path.isdir(folder)), Path())
    rest = "**/*.parquet" if root == path else str(path.relative_to(root))
    names = [Path(name) for name in sorted(glob.glob(rest, root_dir=root, recursive=True))]
    if root == path:  # Spark and Delta keep their own files in folders such as _temporary
        names = [name for name in names if not any(part[0] == "_" and "=" not in part for part in name.parts)]
    return [DataFile(root / name, _folders(name), _version(root / name)) for name in names if (root / name).is_file()]


def _folders(name: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part[1:])
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def folder_columns(files: Sequence[DataFile], own: Sequence[str]) -> list[str]:
    """The columns that folders add to the files' own."""
    taken = {name.casefold() for name in own}
    added = list(dict.fromkeys(key for file in files for key in file.folders if key.casefold() not in taken))
    refuse_repeats(f"The folders of {files[0]}", added)
    return added


def refuse_repeats(where: str, names: Sequence[str]) -> None:
    counts = Counter(name.casefold() for name in names)
    if repeated := [name for name in names if counts[name.casefold()] > 1]:
        raise DataError(f"{where}: more than one column is called {repeated[0]!r}, ignoring case. Rename all but one.")


def require_same_columns(files: Sequence[DataFile], columns: Sequence[Sequence[str]]) -> None:
    first = {name.casefold(): name for name in columns[0]}
    for file, names in zip(files, columns, strict=True):
        own = {name.casefold(): name for name in names}
        if odd := [repr(name) for key, name in (first | own).items() if (key in first) != (key in own)]:
            raise DataError(
                f"{files[0]} and {file} have different columns: only one of them has {listed(odd)}. "
                "Give them the same columns, or narrow the pattern."
            )


@contextmanager
def faults_of(name: object, fix: str) -> Iterator[None]:
    """Turns DuckDB's complaint about a file into one that names sqlenc's options. `fix` is for any other complaint."""
    try:
        yield
    except DatabaseError as error:
        said = str(error).split(": ", 1)[-1]
        if "Out of Memory" in said or "INTERRUPT" in said:
            raise
        line = re.search(r"(?:on Line:|in line) (\d+)", said)
        # For malformed JSON, DuckDB names the line after the one at fault.
        where = f", line {int(line[1]) - ('Malformed JSON' in said)}" if line else ""
        raise DataError(f"{name}{where}: {_explained(said, fix)}") from None


def _explained(said: str, fix: str) -> str:
    known = (ours.format(*found.groups()) for theirs, ours in _FAULTS.items() if (found := re.search(theirs, said)))
    return next(known, f"{said.splitlines()[0].split('Error: ', 1)[-1].rstrip('. ')}. {fix}")
