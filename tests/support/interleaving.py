"""Makes something happen in the middle of a run."""

import logging
import os
import signal
import sys
from contextlib import contextmanager

import sabotage


@contextmanager
def meanwhile(doing, action):
    """Calls `action` once, just before sqlenc starts `doing` something."""
    pending = [action]

    def watch(record):
        if pending and record.getMessage().startswith(f"-- {doing}"):
            pending.pop()()
        return True

    with sabotage.before_statement(0, None):  # it turns the log on
        logging.getLogger("sqlenc").addFilter(watch)
        try:
            yield
        finally:
            logging.getLogger("sqlenc").removeFilter(watch)
    assert not pending


def killed_at_renaming_a_file(*arguments):
    sys.addaudithook(lambda event, _: event == "os.rename" and os.kill(os.getpid(), signal.SIGKILL))
    sabotage.operate(*arguments)
