"""Proves an engine and its dialect against known answers."""

import logging
from dataclasses import dataclass

from sqlenc.check.capabilities import CAPABILITIES
from sqlenc.check.trial import Trial
from sqlenc.engines import Database
from sqlenc.engines.base import log
from sqlenc.model.location import ModelLocation


@dataclass(frozen=True)
class Finding:
    capability: str
    passed: bool
    detail: str  # what was proved, or what went wrong


def _is_no_warning(record: logging.LogRecord) -> bool:
    """A warning about a trial's made-up rows would only puzzle."""
    return record.levelno != logging.WARNING


def check(
    db: Database, *, schema: str | None = None, dialect: str | None = None, memory_limit: str | None = None
) -> list[Finding]:
    """Try each capability on a few rows, in tables with names of their own that are then dropped.

    The arguments are those of Encoder. A database that cannot be reached is an error, and not a finding.
    """
    location, findings = ModelLocation(db, schema, dialect, memory_limit), []
    with location.workspace(write=True):
        pass
    for name, (claim, prove) in CAPABILITIES.items():
        trial = Trial(location, schema)
        try:
            try:
                log.addFilter(_is_no_warning)
                prove(trial)
            finally:
                log.removeFilter(_is_no_warning)
                trial.clean()
            findings.append(Finding(name, True, claim))
        except Exception as error:  # a wrong primitive can give results that nothing else is ready for
            findings.append(Finding(name, False, " ".join(str(error).split()) or type(error).__name__))
    return findings
