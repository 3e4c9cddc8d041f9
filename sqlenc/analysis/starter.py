"""Writes a first spec for a source, with the reason for each choice."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import jinja2
from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML

from sqlenc.analysis.candidates import Candidates
from sqlenc.analysis.codes import by_the_data
from sqlenc.analysis.labels import affirmative, find_label
from sqlenc.analysis.profile import FEW, Content, Leaks, Profile, profiles
from sqlenc.analysis.proposal import MOST_CLASSES, Proposal, plain_proposal, searched_proposal
from sqlenc.analysis.sample import Draw
from sqlenc.analysis.search import progress, search
from sqlenc.compiler.dialects import TEMPLATES
from sqlenc.compiler.facts import Facts, Label, as_value
from sqlenc.compiler.inputs import Inputs, Roles
from sqlenc.compiler.options import Target, TargetOrName
from sqlenc.compiler.plan import SOURCE, ref
from sqlenc.engines import Database, default_database
from sqlenc.engines.base import Ask, log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DataError, SpecError, listed
from sqlenc.io.datafile import is_file
from sqlenc.io.reading import Reading
from sqlenc.io.sources import Opened, Rows, open_source
from sqlenc.io.spellings import Use
from sqlenc.model.location import ModelLocation
from sqlenc.spec import Spec

ROWS, CROSSES = 100_000, 16  # the default budget
MAX_SEARCHED = 300  # columns
_ROWS_FOR_MORE_FOLDS = 200_000  # up to which they are cheap, and a row gains from seeing more of the others
_FEWEST_ROWS, _MOST_CROSSES = 100, 200
_LIST_WIDTH = 114

OneTarget = str | Mapping[str, Any]


@dataclass(frozen=True)
class Budget:
    """How many rows a search samples, and how many crosses it may choose."""

    rows: int = ROWS
    crosses: int = CROSSES

    def __post_init__(self) -> None:
        if not isinstance(self.rows, int) or self.rows < _FEWEST_ROWS:
            raise SpecError(f"The search cannot sample {self.rows!r} rows. Give a whole number from {_FEWEST_ROWS} up.")
        if not isinstance(self.crosses, int) or not 0 <= self.crosses <= _MOST_CROSSES:
            raise SpecError(
                f"The search cannot choose {self.crosses!r} crosses. Give a whole number from 0 to {_MOST_CROSSES}."
            )


def suggest(
    source: Rows,
    target: OneTarget | Sequence[OneTarget],
    *,
    rows: int = ROWS,
    crosses: int = CROSSES,
    db: Database = None,
    schema: str | None = None,
    dialect: str | None = None,
    memory_limit: str | None = None,
    reading: Reading | None = None,
) -> Spec:
    """The spec that `sqlenc init --search` prints, for a frame, a file, or a table in `db`.

    Args:
        target: as in a spec: a column, a mapping such as `{"column": "y", "task": "multiclass"}`, or a list of them.
        rows: about how many rows to measure on.
        crosses: the most crosses to choose.
        schema: where the sample goes, on an engine without temporary tables.
    """
    text = starter_spec(
        source,
        target=target,
        budget=Budget(rows, crosses),
        db=db,
        schema=schema,
        dialect=dialect,
        memory_limit=memory_limit,
        reading=reading,
    )
    return Spec.load(YAML(typ="safe", pure=True).load(text))


def starter_spec(
    source: Rows,
    *,
    target: OneTarget | Sequence[OneTarget] | None = None,
    positive: str | int | float | None = None,
    budget: Budget | None = None,
    db: Database = None,
    schema: str | None = None,
    dialect: str | None = None,
    memory_limit: str | None = None,
    reading: Reading | None = None,
) -> str:
    """A commented YAML spec that runs on `source` as it is. With a `budget`, it is searched for."""
    targets = _targets(target, positive)
    if budget and not targets:
        raise SpecError("The search measures what explains a target. Name one, as with --target.")
    is_named = isinstance(source, str | os.PathLike)
    is_table = is_named and not is_file(source)
    home = (default_database() if db is None else db) if is_table else None
    location = (
        ModelLocation(home, schema, dialect, memory_limit)
        if is_table
        else ModelLocation(None, None, None, memory_limit)
    )
    with location.workspace(write=False) as work:
        uses: dict[str, Use] = {each.column: "category" if each.task == "multiclass" else "number" for each in targets}
        opened = open_source(work, source, uses, reading, whole=True, verbatim=True)
        if budget and len(opened.source.columns) > MAX_SEARCHED:
            raise DataError(
                f"{opened.source.label} has {len(opened.source.columns):,} columns, and the search takes at most "
                f"{MAX_SEARCHED}. Give it some of them at a time."
            )
        found = _findings(work, opened, targets, budget)
    name = os.fspath(source) if is_named else None
    command = _command(name or "SOURCE", reading or Reading())
    return _render(
        source=name or "frame", command=command, has_order=not is_table, is_file=is_named and not is_table, **found
    )


def _targets(given: OneTarget | Sequence[OneTarget] | None, positive: str | int | float | None) -> list[Target]:
    listing = given if isinstance(given, list | tuple) else [] if given is None else [given]
    try:
        targets: list[Target] = TypeAdapter(list[TargetOrName]).validate_python(listing)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SpecError(f"The target {given!r} is not as a spec has it: {fault['loc'][-1]}: {fault['msg']}.") from None
    if len({each.column.casefold() for each in targets}) < len(targets):
        raise SpecError("A target is named twice. Name each once.")
    if positive is not None and len(targets) != 1:
        raise SpecError("--positive names a class of the target. Give one --target as well.")
    return targets if positive is None else [targets[0].model_copy(update={"positive": positive})]


def _findings(work: Workspace, opened: Opened, targets: Sequence[Target], budget: Budget | None) -> dict[str, Any]:
    """What the template is told about the data."""
    source, is_table = opened.source, opened.table is not None
    targets = [each.model_copy(update={"column": source.require(each.column)}) for each in targets]
    inputs = Inputs(Roles(targets=tuple(each.column for each in targets)), Facts(dict(source.columns)), source, work.d)
    progress("profiling the columns", 0)
    columns = {column.name: column for column in profiles(inputs, work.ask)}
    rows = max((column.rows for column in columns.values()), default=0)
    if not rows:
        raise DataError(f"{source.label} has no rows, so there is nothing to profile. Check the source.")
    outcomes = [_outcome(columns.pop(each.column), each, inputs, work.ask) for each in targets]
    labels = {each.column.name: each.label for each in outcomes}
    inputs = Inputs(inputs.roles, replace(inputs.facts, labels=labels), source, work.d)
    key = _row_key(list(columns.values()), is_table)
    columns.pop(key or "", None)
    contents: dict[Profile, Content] = {column: column.content for column in columns.values()}
    times = [column for column in contents if column.content == "time"]
    contents |= dict.fromkeys(_leaks(inputs, list(contents), work.ask), "leak")
    time = max(
        (each for each in times if contents[each] == "time"),
        key=lambda each: (each.present, each.distinct),
        default=None,
    )
    scheme = _scheme(time, has_identity=bool(key) or not is_table)
    if budget and not scheme:
        raise DataError(
            f"{source.label} has no unique column, so its rows cannot be put in folds, as the encoders that the search "
            "chooses need. Add a row key to it."
        )
    classes = max((len(label.classes) for label in labels.values() if label.task == "multiclass"), default=0)
    if labels:
        identity = _identity(inputs, key, list(columns.values()))
        draw = Draw.of(
            work,
            [(label, inputs.label_sql(name)) for name, label in labels.items()],
            identity,
            (budget or Budget()).rows,
        )
        contents |= by_the_data(work, inputs, draw, contents, _declared(opened, contents))
    # Where nothing else is left, a spec that encodes a doubtful column still shows the way.
    usable = ("category", "code", "number") if budget else ("category", "code")
    doubtful = [column for column in contents if contents[column] == "leak" and column.content in usable]
    doubtful *= not any(content in usable for content in contents.values())
    contents |= {column: column.content for column in doubtful}
    if budget:
        choices, sampled = search(Candidates(work, inputs, draw, contents), budget.crosses)
        proposal = searched_proposal(choices, source, contents, classes, has_folds=scheme == "kfold")
    else:
        proposal, sampled = (
            plain_proposal(source, contents, supervised=bool(labels and scheme) and classes <= MOST_CLASSES),
            None,
        )
    if not proposal.encoders:
        raise DataError(
            f"{source.label} has no column that looks like a category: its columns hold numbers, times, free text, or "
            "values that never or always repeat. Write the spec by hand, as in "
            "`encoders: [{type: count, columns: [NAME]}]`."
        )
    return {
        "rows": rows,
        "sampled": sampled,
        "id": key,
        "targets": outcomes,
        "scheme": scheme,
        "folds": 10 if budget and rows <= _ROWS_FOR_MORE_FOLDS else 5,
        "time": time,
        "proposal": proposal,
        "doubtful": doubtful,
        "too_many_classes": classes * (classes > MOST_CLASSES),
        "passed": _passed(contents, proposal),
    }


def _leaks(inputs: Inputs, columns: Sequence[Profile], ask: Ask) -> Iterator[Profile]:
    for target in inputs.facts.labels:
        progress("looking for leaks", 5)
        if found := list(filter(Leaks(inputs, target, ask).has, columns)):
            names = listed(repr(column.name) for column in found)
            log.warning(
                "%s: %r can be told almost exactly from %s. Check for a leak.", inputs.source.label, target, names
            )
            yield from found


def _declared(opened: Opened, columns: Iterable[Profile]) -> set[str]:
    """The numbers that a frame holds as categoricals, or as text."""
    if opened.frame is None:
        return set()
    import pyarrow as pa

    texts = {each.name for each in columns if each.kind == "text" and each.may_be_code}
    return texts | {name for name, held in opened.types.items() if pa.types.is_dictionary(held)}


def _identity(inputs: Inputs, key: str | None, columns: Sequence[Profile]) -> list[str]:
    """The integers that decide whether a row is sampled: its key or its position, or else its most varied values."""
    sql, source = inputs.sql, inputs.source
    if source.position and not key:
        return [sql.values.column(source.position)]
    varied = sorted((each for each in columns if each.kind != "float"), key=lambda each: -each.distinct)
    names = [key] if key else [each.name for each in varied[:4]]
    return [sql.random.integer(inputs.key_sql(name), source.columns[name], True) for name in names]


def _passed(contents: Mapping[Profile, Content], proposal: Proposal) -> dict[str, list[str]]:
    """The columns that are not encoded, by their content."""
    unused = [column for column in contents if column.name not in proposal.origins]
    found = {each: [column.name for column in unused if contents[column] == each] for each in get_args(Content)}
    return {content: names for content, names in found.items() if names}


def _row_key(columns: Sequence[Profile], is_table: bool) -> str | None:
    """A measure can be unique by chance, so a key must look like one, unless a table needs whatever there is."""
    keys = [column for column in columns if column.is_key]
    named = [column for column in keys if column.is_named_key]
    leading = [column for column in keys if column is columns[0] and (column.is_serial or column.content == "unique")]
    return next((column.name for column in named + leading + keys * is_table), None)


@dataclass(frozen=True)
class _Outcome:
    column: Profile
    label: Label
    is_guess: bool  # whether its positive class is
    classes: tuple[object, ...] | None  # those that were asked for


def _outcome(column: Profile, target: Target, inputs: Inputs, ask: Ask) -> _Outcome:
    guessed = False
    if (
        target.positive is None
        and target.task in (None, "binary")
        and column.distinct == 2
        and not (column.fractions and column.is_numeric)
    ):
        tally = ask(inputs.sql.survey.tally(ref(SOURCE), inputs.key_sql(column.name), column.kind, 2))
        classes = [as_value(value, column.kind, column.name) for value, _ in tally]
        if guessed := not affirmative(classes):
            target = target.model_copy(update={"positive": classes[-1]})
    return _Outcome(column, find_label(target, inputs, ask), guessed, target.classes)


def _scheme(time: Profile | None, *, has_identity: bool) -> str | None:
    """None if only leave_one_out could run, from which trees can work out a row's label."""
    if has_identity:
        return "kfold"
    if time and time.kind != "text" and time.present == time.rows and time.distinct > FEW:
        return "expanding"
    return None


def _command(source: str, reading: Reading) -> str:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in asdict(reading).items() if value is not None]
    words = ["sqlenc", "fit", "NAME.yml", source, "--out", "train.parquet", *options]
    return _printable(shlex.join(words).replace("\t", "\\t"))


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _text(value: object) -> str:
    """A name or value as YAML that reads back the same, on one line."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if not isinstance(value, str):
        return str(value)
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", value) and not re.fullmatch("(?i)true|false|null|yes|no|on|off", value)
    return value if is_plain else _printable(json.dumps(value, ensure_ascii=False))


def _lines(names: Iterable[str]) -> list[str]:
    """A list of names, broken between them so that a comment fits in 120 columns."""
    lines: list[str] = []
    for name in names:
        if lines and len(joined := f"{lines[-1]}, {name}") <= _LIST_WIDTH:
            lines[-1] = joined
        else:
            lines.append(name)
    return lines


def _render(**values: Any) -> str:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": _text, "listed": listed, "lines": _lines}
    environment.filters["counted"] = lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}"
    environment.globals["few"] = FEW
    return environment.from_string((TEMPLATES / "analysis" / "starter.yml").read_text(encoding="utf-8")).render(values)
