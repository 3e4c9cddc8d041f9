"""All that the encoders of a spec ask for, sorted by who must answer it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlenc.compiler.expressions import Expr, needs_of
from sqlenc.compiler.options import Span
from sqlenc.compiler.requests import ALL_ROWS, Grouping, Measure, Seen, View
from sqlenc.compiler.row import Row
from sqlenc.compiler.schemes import Wanted
from sqlenc.compiler.tables import Lookup, Summary, Table
from sqlenc.compiler.timeline import fading


class Demand:
    """The measures that formulas ask for, the tables that they look up, and the measures that those are made from."""

    def __init__(self, row: Row, requests: Sequence[Expr]) -> None:
        self._row = row
        self.lookups = list(dict.fromkeys(replace(each, column="") for each in needs_of(Lookup, requests)))
        self.tables: defaultdict[Table, list[Grouping]] = defaultdict(list)
        self._shown, self._pairs = needs_of(Seen, requests), list[Seen]()
        for table, group in ((each.table, each.group) for each in self.lookups):
            self.tables[table].append(group)
            if table.reads_pairs:  # over time, it has a way of its own, which needs only the moments of the rows
                self._pairs += table.reads(row, group)
                self._shown.append(Seen(row.rows, group, table.view, table.span))
            else:
                self._shown += table.reads(row, group)
        self._seen = self._shown + self._pairs
        self.views = {each.view for each in self._seen} | {table.view for table in self.tables}
        timed = [each for each in self._seen if each.view != "all" and row.roles.training.chronological]
        self.spans = {
            span: _groups(each for each in timed if self.span(each) == span)
            for span in dict.fromkeys(map(self.span, timed))
        }

    def span(self, request: Seen | Table) -> Span:
        return request.span or self._row.roles.training.span

    @property
    def groups(self) -> list[Grouping]:
        return _groups(self._seen)

    @property
    def measures(self) -> list[Measure]:
        """Those that every model keeps come first."""
        measures = [*self._row.measures, *(each.measure for each in self._seen)]
        if self._row.roles.history != "all":
            measures += [fading(measure, span) for span in self.spans for measure in measures]
        return list(dict.fromkeys(measures))

    @property
    def varied(self) -> set[str]:
        """The names that several tables share."""
        return {name for name, count in Counter(table.name for table in self.tables).items() if count > 1}

    def of(self, views: Sequence[View], span: Span | None = None) -> Wanted:
        """What is asked of a scheme, or of one span of time."""

        def is_asked(each: Seen | Table) -> bool:
            return each.view in views and span in (None, self.span(each))

        asked = list(filter(is_asked, self._shown if span else self._seen))
        groups, measures = (list(dict.fromkeys(getattr(each, part) for each in asked)) for part in ("group", "measure"))
        return Wanted(groups, measures, any(isinstance(table, Summary) and is_asked(table) for table in self.tables))


def _groups(seen: Iterable[Seen]) -> list[Grouping]:
    """ALL_ROWS comes last."""
    return [*dict.fromkeys(each.group for each in seen if each.group != ALL_ROWS), ALL_ROWS]
