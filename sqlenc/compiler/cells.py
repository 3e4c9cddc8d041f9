"""Formulas that are worked out once for each cell, a category in one fold or at one time, and not on every row."""

from sqlenc.compiler.names import Namer, identifier
from sqlenc.compiler.schemes import Everything
from sqlenc.compiler.scope import Lookup
from sqlenc.compiler.tables import Grouping


class Cells:
    """The `encoded` step of a grouping; more than one if the engine's limit on columns asks for it."""

    def __init__(self, scheme: Everything, of: Grouping) -> None:
        self._tables, self._scope, self._of = scheme.tables, scheme.scope, of
        self._visible = scheme.lookup(of, "label_count")
        self._description = f"What training rows are encoded as, for {of.about}, from {scheme.about}."
        self._namer = Namer(key.column for key in self._visible.keys)
        self._placed: dict[str, tuple[Lookup, str]] = {}  # by formula
        self._begin_step()

    def _begin_step(self) -> None:
        self._columns: list[tuple[str, str]] = []
        self._used: set[str] = set()  # the named values behind them
        scope, visible, columns = self._scope, self._visible, self._columns
        self._step = self._tables.add(
            "encoded",
            self._of,
            visible.keys,
            self._description,
            lambda: scope.select_for_each(visible, columns),
            variant=len(self._placed),
        )

    def add(self, formula: str, hint: str) -> tuple[Lookup, str]:
        """The step and the column that hold the formula's values."""
        if formula not in self._placed:
            own = self._scope.closure([formula], [key.value for key in self._visible.keys])
            if self._columns and len(self._used | own) + len(self._columns) >= self._tables.inputs.d.max_columns:
                self._begin_step()
            column = self._namer.claim(identifier(f"encoded {hint}", 28))
            self._used |= own
            self._columns.append((column, formula))
            self._placed[formula] = self._step, column
        return self._placed[formula]
