"""Writes a first spec for a source, with the reason for each choice."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, get_args

import jinja2

from sqlenc.analysis.labels import affirmative, find_label
from sqlenc.analysis.profile import FEW, Content, Leaks, Profile, profiles
from sqlenc.compiler.dialects import TEMPLATES
from sqlenc.compiler.facts import Facts, Label, as_value
from sqlenc.compiler.inputs import Inputs, Roles
from sqlenc.compiler.options import Target, Training
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines import Database, default_database
from sqlenc.engines.base import Ask, log
from sqlenc.errors import DataError, SpecError, listed
from sqlenc.io.datafile import is_file
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Rows, open_source
from sqlenc.io.spellings import Use
from sqlenc.model.location import ModelLocation

_MANY = 100  # categories, beyond which how common one is also tells something
_MOST_CLASSES = 20  # for a column of means for each


def starter_spec(
    source: Rows,
    *,
    target: str | None = None,
    positive: str | int | float | None = None,
    db: Database = None,
    dialect: str | None = None,
    memory_limit: str | None = None,
    reading: Reading | None = None,
) -> str:
    """A commented YAML spec that runs on `source` as it is: a frame, a file, or a table in `db`."""
    if positive is not None and target is None:
        raise SpecError("--positive names a class of the target. Give --target as well.")
    is_named = isinstance(source, str | os.PathLike)
    is_table = is_named and not is_file(source)
    home = (default_database() if db is None else db) if is_table else None
    with ModelLocation(home, None, dialect if is_table else None, memory_limit).workspace(write=False) as work:
        uses: dict[str, Use] = {target: "number"} if target else {}
        found = open_source(work, source, uses, reading, whole=True, verbatim=True).source
        target = found.require(target) if target else None
        roles = Roles(None, target, None, Training.model_validate({}))
        inputs = Inputs(roles, Facts(dict(found.columns)), found, work.d)
        columns = {column.name: column for column in profiles(inputs, work.ask)}
        rows = max((column.rows for column in columns.values()), default=0)
        if not rows:
            raise DataError(f"{found.label} has no rows, so there is nothing to profile. Check the source.")
        outcome = columns.pop(target) if target else None
        key = _row_key(list(columns.values()), is_table)
        columns.pop(key or "", None)
        contents: dict[Profile, Content] = {column: column.content for column in columns.values()}
        label, guessed = _label(outcome, positive, inputs, work.ask) if outcome else (None, False)
        if label:
            leaks = Leaks(Inputs(roles, replace(inputs.facts, label=label), found, work.d), work.ask)
            contents |= {column: "leak" for column in contents if leaks.has(column)}

    by_content = {each: [column for column in contents if contents[column] == each] for each in get_args(Content)}
    if by_content["leak"]:
        names = listed(repr(column.name) for column in by_content["leak"])
        log.warning("%s: %r can be told almost exactly from %s. Check for a leak.", found.label, target, names)
    # Where nothing else is left, a spec that encodes a doubtful column still shows the way.
    categories = by_content.pop("category") or [column for column in by_content["leak"] if column.content == "category"]
    doubtful = any(contents[column] == "leak" for column in categories)
    by_content["leak"] = [column for column in by_content["leak"] if column not in categories]
    if not categories:
        raise DataError(
            f"{found.label} has no column that looks like a category: its columns hold numbers, times, free text, or "
            "values that never or always repeat. Write the spec by hand, as in "
            "`encoders: [{type: count, columns: [NAME]}]`."
        )
    too_many_classes = label is not None and label.task == "multiclass" and len(label.classes) > _MOST_CLASSES
    time = max(by_content["time"], key=lambda column: (column.present, column.distinct), default=None)
    scheme = _scheme(time, has_identity=bool(key) or not is_table)
    supervised = label is not None and scheme is not None and not too_many_classes
    return _render(
        source=os.fspath(source) if is_named else "frame",
        command=_command(os.fspath(source) if is_named else "SOURCE", reading or Reading()),
        rows=rows,
        id=key,
        has_order=not is_table,
        is_file=is_named and not is_table,
        target=target,
        label=label,
        guessed=guessed,
        few_values=outcome and outcome.distinct <= FEW and not outcome.fractions,
        scheme=scheme,
        time=time,
        encoders=_encoders(categories, supervised=supervised),
        doubtful=doubtful,
        too_many_classes=too_many_classes,
        passed={content: [column.name for column in each] for content, each in by_content.items() if each},
    )


def _row_key(columns: Sequence[Profile], is_table: bool) -> str | None:
    """A measure can be unique by chance, so a key must look like one, unless a table needs whatever there is."""
    keys = [column for column in columns if column.is_key]
    named = [column for column in keys if column.is_named_key]
    leading = [column for column in keys if column is columns[0] and (column.is_serial or column.content == "unique")]
    return next((column.name for column in named + leading + keys * is_table), None)


def _label(column: Profile, positive: str | int | float | None, inputs: Inputs, ask: Ask) -> tuple[Label, bool]:
    """The label, and whether its positive class is a guess."""
    guessed = False
    if positive is None and column.distinct == 2 and not column.fractions:
        tally = ask(inputs.sql.survey.tally(ref(SOURCE), inputs.key_sql(column.name), column.kind, 2))
        classes = [as_value(value, column.kind, column.name) for value, _ in tally]
        if guessed := not affirmative(classes):
            positive = classes[-1]
    return find_label(Target.model_validate({"column": column.name, "positive": positive}), inputs, ask), guessed


def _scheme(time: Profile | None, *, has_identity: bool) -> str | None:
    """None if only leave_one_out could run, from which trees can work out a row's label."""
    if has_identity:
        return "kfold"
    if time and time.kind != "text" and time.present == time.rows and time.distinct > FEW:
        return "expanding"
    return None


def _encoders(categories: Sequence[Profile], *, supervised: bool) -> dict[str, list[Profile]]:
    many = [column for column in categories if column.distinct > FEW]
    chosen = {
        "one_hot": [column for column in categories if column.distinct <= FEW],
        "target": many if supervised else [],
        "count": [column for column in many if column.distinct > _MANY or not supervised],
    }
    return {name: columns for name, columns in chosen.items() if columns}


def _command(source: str, reading: Reading) -> str:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in asdict(reading).items() if value is not None]
    words = ["sqlenc", "fit", "NAME.yml", source, "--out", "train.parquet", *options]
    return _printable(shlex.join(words).replace("\t", "\\t"))


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _text(value: object) -> str:
    """A name or value as YAML that reads back the same, on one line."""
    if not isinstance(value, str):
        return str(value)
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", value) and not re.fullmatch("(?i)true|false|null|yes|no|on|off", value)
    return value if is_plain else _printable(json.dumps(value, ensure_ascii=False))


def _render(**values: Any) -> str:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": _text, "listed": listed}
    environment.filters["counted"] = lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}"
    return environment.from_string((TEMPLATES / "analysis" / "starter.yml").read_text(encoding="utf-8")).render(values)
