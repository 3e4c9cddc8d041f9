"""A row as an encoder sees it: every method gives the name of a value that a formula can use."""

from collections.abc import Hashable, Sequence
from functools import cached_property

from sqlenc.compiler import schemes
from sqlenc.compiler.cells import Cells
from sqlenc.compiler.names import crossed, identifier
from sqlenc.compiler.schemes import Everything, Reader, Summary
from sqlenc.compiler.scope import Key, Lookup
from sqlenc.compiler.tables import Grouping, Outcome, Tables


class Row:
    """A training row under the spec's scheme, or a new row under the fitted model."""

    def __init__(self, tables: Tables, *, training: bool, compact: bool = False) -> None:
        self.tables, self.inputs, self.scope = tables, tables.inputs, tables.inputs.scope
        self.d, self.sql, self.facts = self.inputs.d, self.inputs.sql, self.inputs.facts
        self.training = training
        self.compact = compact  # whether the output is for a sparse matrix
        self._options = self.inputs.roles.training
        self._everything = Everything(tables)
        self._summaries: dict[Hashable, Reader] = {}
        self._cells: dict[Grouping, Cells] = {}

    @cached_property
    def scheme(self) -> Everything:
        """What the row sees of its own category. It is made on first use, since only some encoders need folds."""
        options = self._options
        if not self.training:
            return schemes.FinalWindow(self.tables) if options.trailing else self._everything
        return {
            "kfold": schemes.OtherFolds,
            "holdout": schemes.BeforeCutoff,
            "expanding": schemes.EarlierTimes if options.time else schemes.EarlierRows,
            "leave_one_out": schemes.LeaveOneOut,
            "in_sample": Everything,
        }[options.scheme](self.tables)

    @property
    def priors(self) -> Everything:
        """What the prior and `m` come from. Where they would differ by one row only, that would spell out its label."""
        return self._everything if isinstance(self.scheme, schemes.LeaveOneOut | schemes.EarlierRows) else self.scheme

    @property
    def counts(self) -> Everything:
        """What counts of rows come from. A new row is not in its own count, so outside in_sample nor is any other."""
        if not self.training or self._options.time or self._options.scheme == "in_sample":
            return self.scheme
        return schemes.LeaveOneOut(self.tables)

    @property
    def by_cell(self) -> bool:
        """Whether formulas can be worked out for each cell. A new row may be in none."""
        return self.training and self.scheme.by_cell

    def of_cell(self, of: Grouping, formula: str, hint: str) -> str:
        """The value, for the row's cell, of a formula of what is seen of `tables.stacked(of)`."""
        stack = self.tables.stacked(of)
        if stack not in self._cells:
            self._cells[stack] = Cells(self.scheme, stack)
        step, column = self._cells[stack].add(formula, hint)
        return self.scope.pull(of.name, self.tables.part("encoded", step, of), column)

    def overall(self, stat: str) -> str:
        return self.evidence(self.priors, self.tables.overall, stat)

    def evidence(self, scheme: Everything, of: Grouping, stat: str) -> str:
        """What `scheme` shows of a statistic of the labels, in units of one row's evidence."""
        value = self.tables.effective(lambda each: scheme.seen(of, each), stat)
        return self.scope.let(of.name, f"effective_{stat}", value) if self.inputs.roles.relative else value

    def full_size(self, count: str) -> str:
        """A count of the visible rows, on the scale that it has when all training rows are visible."""
        scale = self.scheme.scale()
        if isinstance(scale, Lookup):
            scale = self.scope.pull("overall", scale, "scale")
        return str(self.sql.sums.times(count, scale))

    def prior(self, outcome: Outcome) -> str:
        """The mean of the outcome; NULL while no row is visible."""
        mean = self.sql.sums.ratio(self.overall(outcome.total), self.overall("label_count"))
        return self.scope.let("overall", f"mean{outcome.suffix}", mean)

    def was_fitted(self, of: Grouping) -> str:
        """The condition that some training row had this row's category."""
        count = self.scope.pull(f"{of.name}_fitted", self.tables.totals(of), "row_count")
        return str(self.sql.values.is_known(count))

    def m(self, of: Grouping, outcome: Outcome) -> str:
        """The smoothing that `auto` estimates; NULL stands for infinity."""
        tables, smoothing = self.tables, self.sql.smoothing
        guard = tables.guard("label_count") if self.inputs.roles.counts else None
        suffixes = [each.suffix for each in tables.outcomes]

        def terms(stat: Reader) -> dict[str, str]:
            found: dict[str, str] = {}
            for each in tables.outcomes:
                read = map(stat, tables.moments(each))
                found |= self.smoothing_terms(each.suffix, *read, guard and stat(guard))
            return found

        def finish(summed: str, keys: Sequence[Key]) -> str:
            return str(smoothing.table(summed, keys, suffixes, bool(guard)))

        summary = Summary("smoothing", None, "The smoothing m for {}", terms, finish, [f"m{x}" for x in suffixes])
        return self._across(self.priors, of, summary)(f"m{outcome.suffix}")

    def smoothing_terms(self, suffix: str, *sums: str | None) -> dict[str, str]:
        """What one category adds to the sums that `auto` needs."""
        terms = {name + suffix: self.sql.smoothing.term(name, *sums) for name in self.sql.smoothing.terms}
        return {name: term for name, term in terms.items() if term}

    def rare(self, of: Grouping, stat: str, min_count: float) -> str:
        """A statistic of the bin that pools every category with fewer than `min_count` visible labels."""
        guard = self.tables.guard(stat)
        pooled = ["label_count", *(each.total for each in self.tables.outcomes), *([guard] if guard else [])]
        pooled += ["weight_squares"] * self.inputs.roles.relative
        scale, scale_table = self.scheme.scale_in_step()

        def terms(read: Reader) -> dict[str, str]:
            size = self.sql.sums.times(self.tables.effective(read, "label_count"), scale)
            return {name: self.sql.schemes.if_rare(read(name), size, min_count) for name in pooled}

        description = f"Counts and sums, pooled over {{}} that has fewer than {min_count:g} labels"
        summary = Summary(
            "rare", min_count, description, terms, lambda ctes, _: self.sql.schemes.summed(ctes), pooled, scale_table
        )
        read = self._across(self.scheme, of, summary)
        return str(self.sql.sums.settled(read(stat), read(guard))) if guard else read(stat)

    def _across(self, scheme: Everything, of: Grouping, summary: Summary) -> Reader:
        identity = (of, summary.kind, summary.variant)
        if identity not in self._summaries:
            self._summaries[identity] = scheme.across(of, summary)
        return self._summaries[identity]

    def sketch(self, columns: tuple[str, ...], width: int, depth: int) -> list[Grouping]:
        """The rows of a count-min sketch: each groups the categories into `width` buckets in its own way."""
        name, value = identifier(crossed(columns)), self.inputs.value_hash(columns)
        groupings = []
        for index in range(depth):
            hashed = self.inputs.hashed(name, f"sketch_{index}", value, f"sketch:{index}")
            bucket = self.scope.let(name, f"bucket_{index}", self.sql.hashing.bucket(hashed, width))
            keys = (Key(bucket, "bucket", "integer", nullable=False),)
            about = f"each bucket in row {index} of the sketch of {', '.join(columns)}"
            groupings.append(self.tables.grouping_of((columns, width, index), f"{name}_sketch_{index}", keys, about))
        return groupings

    def uniforms(self, name: str) -> list[str]:
        """Two independent random numbers in (0, 1), decided by the row's id, the seed and `name`."""
        owner, identity, seed = identifier(name), self.inputs.identity, self._options.seed
        hashes = [self.inputs.hashed(owner, f"noise_{index}", identity, f"{seed}:{name}:{index}") for index in range(2)]
        return [self.sql.random.uniform(each) for each in hashes]
