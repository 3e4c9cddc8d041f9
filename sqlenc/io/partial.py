"""Writes a file under another name, so that nothing stands under its own until all of it is there."""

import glob
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlenc.engines.workspace import ABANDONED_AFTER
from sqlenc.errors import DataError
from sqlenc.io.guard import already_exists


class PartialFile:
    """`path` is where to write; `final` is where it is published."""

    def __init__(self, final: Path, *, overwrite: bool) -> None:
        self.final, self.overwrite = final, overwrite
        self.path = final.parent / f".{final.name}.{secrets.token_hex(4)}.partial"

    @contextmanager
    def writing(self) -> Iterator[Path]:
        try:
            yield self.path
        except FileExistsError:
            raise already_exists(self.final) from None
        except OSError as error:
            raise DataError(f"Cannot write {self.final}: {error.strerror}. Check the folder and its disk.") from None

    def publish(self) -> None:
        """Without `overwrite`, of several runs that publish one name, only the first succeeds."""
        with self.writing():
            if self.overwrite:
                self.path.replace(self.final)
            else:
                self._link()
        for other in self.final.parent.glob(f".{glob.escape(self.final.name)}.????????.partial"):
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > ABANDONED_AFTER:
                    other.unlink()

    def _link(self) -> None:
        try:
            os.link(self.path, self.final)
        except OSError:  # the name is taken, or the file system has no links
            self.final.touch(exist_ok=False)
            self.path.replace(self.final)

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()
