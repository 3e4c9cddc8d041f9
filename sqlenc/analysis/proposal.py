"""Which encoders a first spec gives to which columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlenc.analysis.candidates import Candidate
from sqlenc.analysis.profile import FEW, Content, Profile
from sqlenc.analysis.search import Choice
from sqlenc.compiler.facts import Source

MOST_CLASSES = 20  # for a column of means for each
_MANY = 100  # categories, beyond which how common one is also tells something
_MOST_JOINT = 24  # columns and crosses, shared among the classes; the work grows with the square of their number


@dataclass(frozen=True)
class Proposal:
    """The parts of a spec that depend on what was measured."""

    encoders: Mapping[str, Sequence[Choice]]  # by type
    derived: Sequence[Candidate] = ()
    keep: Sequence[str] | None = None  # where `rest` would not do

    @property
    def origins(self) -> set[str]:
        """The source columns that it encodes in some form."""
        return {each.origin.name for choices in self.encoders.values() for choice in choices for each in choice.columns}


def plain_proposal(source: Source, contents: Mapping[Profile, Content], *, supervised: bool) -> Proposal:
    """Each category by its number of values."""
    choices = [
        Choice((Candidate(column.name, column, is_category=True),), 0.0, column.distinct)
        for column, content in contents.items()
        if content in ("category", "code")
    ]
    many = [each for each in choices if each.size > FEW]
    encoders = {
        "one_hot": [each for each in choices if each.size <= FEW],
        "target": many if supervised else [],
        "count": [each for each in many if each.size > _MANY or not supervised],
    }
    dropped = [column.name for column, content in contents.items() if content == "category"]
    keep = [name for name in source.columns if name not in dropped] if "code" in contents.values() else None
    return Proposal({name: each for name, each in encoders.items() if each}, (), keep)


def searched_proposal(
    choices: Sequence[Choice], source: Source, contents: Mapping[Profile, Content], classes: int, *, has_folds: bool
) -> Proposal:
    """`classes` is the most that a multiclass target has, or 0."""
    categories = [each for each in choices if len(each.columns) == 1 and each.columns[0].is_category]
    few = [each for each in categories if each.columns[0].origin.distinct <= FEW]
    effective = [each for each in choices if each.has_effect]
    strongest = sorted(effective, key=lambda each: (len(each.columns) > 1, -each.gain))[
        : _MOST_JOINT // max(classes // 2, 1)
    ]
    has_means = classes <= MOST_CLASSES
    counted = [each for each in choices if each.size > FEW and any(c.is_category for c in each.columns)]
    encoders = {
        "one_hot": few,
        "target": [each for each in choices if each not in few and has_means],
        "joint": [each for each in choices if each in strongest and strongest[1:] and has_folds and has_means],
        "count": counted if has_means else [each for each in choices if each not in few],
    }
    used = [column for choice in choices for column in choice.columns]
    derived = {each.name: each for each in used if each.derive}
    encoded = {each.origin.name for each in used if not each.derive or "clean" in each.derive}
    dropped = {
        column.name
        for column, content in contents.items()
        if content == "leak" or (column.name in encoded and content not in ("number", "code"))
    }
    keep = None if dropped == encoded else [name for name in source.columns if name not in dropped]
    return Proposal({name: each for name, each in encoders.items() if each}, list(derived.values()), keep)
