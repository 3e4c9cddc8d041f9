"""Writes a file under another name, so that nothing stands under its own until all of it is there."""

import glob
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlenc.errors import DataError


class PartialFile:
    """`path` is where to write; `final` is where it is published."""

    def __init__(self, final: Path) -> None:
        self.final = final
        self.path = final.parent / f".{final.name}.{secrets.token_hex(4)}.partial"

    def check(self, sources: Iterable[Path], *, overwrite: bool) -> None:
        final = self.final
        if final.is_dir() or not final.absolute().parent.is_dir():
            raise DataError(f"Cannot write {final}: it must be a file in a folder that exists.")
        if final.exists() and any(source.exists() and final.samefile(source) for source in sources):
            raise DataError(f"{final} is the source, which is never replaced. Choose another destination.")
        if final.exists() and not overwrite:
            fix = "Choose another name, or replace it with --overwrite (overwrite=True)."
            raise DataError(f"{final} already exists. {fix}")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        try:
            yield self.path
        except OSError as error:
            raise DataError(f"Cannot write {self.final}: {error.strerror}. Check the folder and its disk.") from None

    def publish(self) -> None:
        with self.writing():
            self.path.replace(self.final)
        for abandoned in self.final.parent.glob(f".{glob.escape(self.final.name)}.????????.partial"):
            with suppress(OSError):
                abandoned.unlink()  # a killed run left it

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()
