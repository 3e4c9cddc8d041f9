"""What every encoder has: columns, output names, and a rule for unseen values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlenc.compiler.expressions import Expr, when
from sqlenc.compiler.facts import Kind, Task, Vocabulary
from sqlenc.compiler.inputs import Inputs
from sqlenc.compiler.names import crossed
from sqlenc.compiler.options import Duration, Name, Options, Span, Target, Training, Window, listify
from sqlenc.compiler.row import Row
from sqlenc.errors import SpecError

MAX_COLUMNS = 10_000  # of output; a dialect may allow fewer
MAX_CROSS = 10
MAX_SPANS = 20
MAX_FEATURES = 2000  # columns and crosses in one spec


def _one_or_more(schema: Any) -> BeforeValidator:
    return BeforeValidator(listify, json_schema_input_type=schema)


Cross = Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_CROSS), _one_or_more(str | list[str])]
Columns = Annotated[tuple[Cross, ...], Field(min_length=1), _one_or_more(str | list[str | list[str]])]


@dataclass(frozen=True)
class Feature:
    """One column, or one cross, of one encoder."""

    id: str
    columns: tuple[str, ...]
    stem: str  # how its outputs' names start

    def __str__(self) -> str:
        return " x ".join(self.columns)


@dataclass(frozen=True)
class Output:
    """An output column. `parts` make its name."""

    parts: tuple[str, ...]
    value: Expr
    description: str
    kind: Kind = "float"
    inputs: tuple[str, ...] = ()
    training_kind: Kind | None = None  # where that differs


@dataclass(frozen=True)
class Entry:
    """What a row puts in a sparse matrix: an `amount` in one of a block's columns, or in the only one."""

    amount: Expr
    bucket: Expr | None = None
    several: bool = False  # whether a row has any number of them


@dataclass(frozen=True)
class Probe:
    """Lets an encoder look at the source before the plan is compiled. `ask` is None when there is no source."""

    inputs: Inputs
    ask: Callable[[str], Sequence[Sequence[Any]]] | None


class Encoding(Options):
    """The base of all encoders. A subclass has its options as fields, and gives `outputs`."""

    type: str
    columns: Columns
    """The columns to encode. A nested list is a cross."""
    crosses: int | None = Field(None, ge=1, le=MAX_CROSS)
    """Also encode every cross of up to this many of the columns."""
    prefix: Name | None = None
    """Replaces the column's name in the names of its outputs."""
    unseen: Literal["default", "missing", "error"] = "default"
    """What a value that training never had becomes: the encoder's own default, NULL, or an error."""

    supervised: ClassVar[bool] = False
    tasks: ClassVar[tuple[Task, ...]] = ("binary", "regression", "multiclass")
    additive: ClassVar[bool] = True  # made of counts and sums, so that it runs under every scheme and can be updated

    @model_validator(mode="after")
    def _named_apart(self) -> Self:
        singles = sum(len(columns) == 1 for columns in self.columns)
        if (count := sum(comb(singles, size + 1) for size in range(self.crosses or 1))) > MAX_FEATURES and self.crosses:
            raise ValueError(
                f"`crosses: {self.crosses}` makes {count:,} columns and crosses, and a spec takes {MAX_FEATURES:,}; "
                "lower it, or let `sqlenc init --search` choose some"
            )
        if self.prefix and len(self.paths) > 1 and not self.shares_outputs:
            raise ValueError("`prefix` would give these columns one name; list each in an encoder of its own")
        if self.splits and any(len(columns) > 1 for columns in self.paths):
            raise ValueError("a cross cannot be split into tokens; list its columns apart")
        return self

    @property
    def paths(self) -> list[tuple[str, ...]]:
        """Its columns and crosses: those that are listed, and then those that `crosses` adds."""
        singles, listed = [each[0] for each in self.columns if not each[1:]], set(map(frozenset, self.columns))
        crosses = (each for size in range(2, (self.crosses or 1) + 1) for each in combinations(singles, size))
        return [*self.columns, *(each for each in crosses if frozenset(each) not in listed)]

    @property
    def own_targets(self) -> tuple[Target, ...]:
        """Those that it names, in the place of the spec's."""
        return ()

    @property
    def shares_outputs(self) -> bool:
        """Whether all its columns go into the same outputs."""
        return False

    @property
    def other_columns(self) -> tuple[str, ...]:
        """Categorical columns that it reads but does not encode."""
        return ()

    @property
    def measured(self) -> dict[str, tuple[str, ...]]:
        """The columns whose values it sums up by category, each with the statistics that it wants of them."""
        return {}

    def spans(self, training: Training) -> dict[Span, tuple[str, ...]]:
        """The spans of time that it gives its outputs for, each with what it adds to their names."""
        return {}

    @property
    def hashes(self) -> bool:
        """Whether it hashes the text of its values."""
        return False

    @property
    def splits(self) -> bool:
        """Whether it cuts its values into tokens, and so reads them as text."""
        return False

    def features(self, place: int) -> list[Feature]:
        """Its features, when it stands at this place in the spec."""
        return [
            Feature(f"{place}.{index}", columns, self.prefix or crossed(columns))
            for index, columns in enumerate(self.paths)
        ]

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        """The options, each with a message, that cannot work under this scheme."""
        if not self.additive and training.scheme in ("expanding", "leave_one_out"):
            reason = f"{self.type} is not made of counts and sums, so it cannot run under {training.scheme}"
            yield "type", f"{reason}; use kfold or holdout"

    def survey(self, probe: Probe, feature: Feature) -> Vocabulary | None:
        """What must be known of the data before its outputs can be named."""
        return None

    def known(self, row: Row, feature: Feature) -> Expr | None:
        """The condition that training had the row's value; None if the encoder cannot tell."""
        return None if self.hashes else row.was_fitted(row.inputs.grouping(feature.columns))

    def extras(self, row: Row, feature: Feature) -> list[Expr]:
        """What the model must be able to answer besides the outputs."""
        return list(filter(None, [self.known(row, feature)])) if self.unseen == "error" else []

    def encode(self, row: Row, features: list[Feature]) -> Iterator[Output]:
        for feature in features:
            for output in self.outputs(row, feature):
                yield replace(output, parts=(feature.stem, *output.parts), inputs=feature.columns)

    def outputs(self, row: Row, feature: Feature) -> Iterator[Output]:
        """The output columns of one feature. Their names follow the feature's stem."""
        raise NotImplementedError

    def entries(self, row: Row, features: list[Feature], outputs: list[Output]) -> Iterator[tuple[int, list[Entry]]]:
        """The outputs as blocks of a sparse matrix: the number of columns in each, and what a row puts there."""
        return ((1, [Entry(output.value)]) for output in outputs)

    def unless_unseen(self, known: Expr, output: Output) -> Output:
        """Applies `unseen: missing`."""
        return replace(output, value=when(known, output.value)) if self.unseen == "missing" else output


class Summed(Encoding):
    """The base of encoders whose measures merge, so that under expanding by time they can cover any span of it."""

    windows: Annotated[tuple[Window, ...], BeforeValidator(listify)] = Field((), max_length=MAX_SPANS)
    """Lengths of time, or all, in the place of training's `window`. Each gives outputs of its own."""
    delay: Duration | None = None
    """In the place of training's."""
    half_life: Annotated[tuple[Duration, ...], BeforeValidator(listify)] = Field((), max_length=MAX_SPANS)
    """Each gives further outputs, in which a row counts half as much for each such time that has passed."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if 0 in (*self.windows, *self.half_life):
            raise ValueError("a window or a half-life of 0 would show a row nothing; make it longer, or remove it")
        return self

    def conflicts(self, training: Training) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(training)
        for option in ("windows", "delay", "half_life"):
            if getattr(self, option) not in ((), None) and not training.chronological:
                yield option, "this is measured in time, so it needs `training: {scheme: expanding, time: COLUMN}`"

    def spans(self, training: Training) -> dict[Span, tuple[str, ...]]:
        if not training.chronological:
            return {}
        delay = training.span.delay if self.delay is None else self.delay
        named = [Span(delay, 0 if window == "all" else window) for window in self.windows]
        named += [Span(delay, 0, half_life) for half_life in self.half_life]
        plain: dict[Span, tuple[str, ...]] = {} if self.windows else {Span(delay, training.span.window): ()}
        return plain | {span: span.ending for span in named}


def check_width(inputs: Inputs, width: int, what: str, instead: str) -> None:
    """Refuses, before any of its SQL is built, an output that is wider than the engine allows."""
    if width > inputs.d.max_columns:
        raise SpecError(
            f"{what} would make {width:,} columns, and the {inputs.d.name} dialect allows {inputs.d.max_columns:,}. "
            f"{instead}"
        )
