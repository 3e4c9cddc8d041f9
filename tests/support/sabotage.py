"""Runs an operation in another process, and makes something happen just before its nth statement."""

import logging
import multiprocessing
import os
import resource
import signal
from contextlib import contextmanager

import sqlenc

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["sqlenc.encoder", "sqlenc.engines.warehouse", "sqlalchemy.dialects.postgresql"])


@contextmanager
def before_statement(number, action):
    """Yields a list that gets an item once `action` has been called."""
    seen, fired = [], []

    class Trigger(logging.Handler):
        def emit(self, record):
            if record.levelno == logging.DEBUG and "took" not in record.msg:
                seen.append(record)
                if len(seen) == number:
                    fired.append(True)
                    action()

    logger, trigger = logging.getLogger("sqlenc"), Trigger()
    logger.addHandler(trigger)
    logger.setLevel(logging.DEBUG)
    try:
        yield fired
    finally:
        logger.removeHandler(trigger)
        logger.setLevel(logging.NOTSET)


def operate(operation, spec, db, source, out):
    if operation == "fit":
        sqlenc.Encoder(spec, db).fit_transform(source, out, overwrite=True)
    elif operation == "update":
        sqlenc.load(spec["name"], db).update(source)
    elif operation == "rollback":
        sqlenc.rollback_model(spec["name"], db, to=source)
    else:
        sqlenc.load(spec["name"], db).transform(source, out, overwrite=True)


def killed_at(number, *arguments):
    with before_statement(number, lambda: os.kill(os.getpid(), signal.SIGKILL)):
        operate(*arguments)


def with_room_for(size, *arguments):
    """No file may grow past `size` bytes, as on a disk that is nearly full."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    operate(*arguments)


def under_caps(*arguments):
    """With ten seconds of processor time and 4 GB of data."""
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30, 4 * 2**30))
    operate(*arguments)


def _report(pipe, function, arguments):
    try:
        pipe.send(function(*arguments))
    except sqlenc.SqlencError as error:
        pipe.send(error)


class Apart:
    """A call in a process of its own."""

    def __init__(self, function, *arguments):
        self._pipe, theirs = PROCESSES.Pipe(duplex=False)
        self._process = PROCESSES.Process(target=_report, args=(theirs, function, arguments))
        self._process.start()
        theirs.close()

    def outcome(self):
        """What it returned, the SqlencError that it raised, or "killed"."""
        try:
            return self._pipe.recv()
        except EOFError:
            self._process.join()
            assert self._process.exitcode == -signal.SIGKILL
            return "killed"
        finally:
            self._process.join()


def refit_often(times, spec, db, source):
    """How many of the fits were stored. Losing to a rival is allowed."""
    stored = 0
    for _ in range(times):
        try:
            sqlenc.Encoder(spec, db).fit(source, overwrite=True)
            stored += 1
        except sqlenc.ModelError:
            pass
    return stored


def score_often(times, name, db, source, out):
    """The distinct outputs. Finding the model replaced between loading and scoring is allowed."""
    seen = set()
    for _ in range(times):
        try:
            sqlenc.load(name, db).transform(source, out, overwrite=True)
            seen.add(out.read_text())
        except sqlenc.ModelError as error:
            assert "replaced" in str(error)
    return seen
