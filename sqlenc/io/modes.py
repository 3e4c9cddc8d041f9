"""Writes staged rows into a table that stays, so that its grants, indexes, partitions and views stay too."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

from sqlenc.compiler.facts import Kind
from sqlenc.compiler.names import digest
from sqlenc.engines.base import Table, log
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, DataError, listed

Mode = Literal["append", "merge", "replace"]

_NUMBERS = ("integer", "float")


def require_mode(work: Workspace, mode: Mode, *, has_id: bool) -> None:
    """All but an append by id take several statements, which must take effect together."""
    d = work.d
    if d.transactional or d.changes_rows or (mode == "append" and has_id):
        return
    what = "append without an `id`" if mode == "append" else f"{mode} rows"
    raise DataError(
        f"sqlenc cannot {what} on {d.name} and be sure to leave the table whole. Append rows that have an `id`, "
        "or replace the table with --overwrite (overwrite=True) and no mode."
    )


def require_columns(work: Workspace, table: Table, columns: Mapping[str, Kind], strict: Sequence[str]) -> None:
    """Refuse a table that has other columns, or would change their values. The `strict` ones may not become text."""
    types = work.session.types(table)
    there, here = ({name.casefold(): name for name in names} for names in (types, columns))
    faults = [
        f"{verb} {listed(names)}"
        for verb, names in (
            ("lacks", [repr(name) for key, name in here.items() if key not in there]),
            ("also has", [repr(name) for key, name in there.items() if key not in here]),
        )
        if names
    ]
    if not faults and not work.d.probe("value", ""):  # where a type is only a hint, any column holds any value
        kinds = work.session.kinds(table, types)
        for name, kind in columns.items():
            held = there[name.casefold()]
            rounds = kind == "float" and kinds[held] in ("integer", "boolean")
            if rounds or (name in strict and (kind in _NUMBERS) != (kinds[held] in (*_NUMBERS, "boolean"))):
                faults.append(f"has {held!r} as {types[held]}, where the rows have {kind} values")
    if faults:
        raise DataError(
            f"The table {table} does not suit the encoded rows: it {'; it '.join(faults[:5])}. Alter the table, "
            "choose the columns with `keep`, or replace the table with --overwrite (overwrite=True) and no mode."
        )


def stage(work: Workspace, name: str, select: str, keys: Sequence[str] = ()) -> Table:
    """A scratch table. Where there are temporary ones, a writer needs no right to make others."""
    d, temporary = work.d, bool(work.session.temporary)
    table = work.scratch_table(name, () if temporary else None)
    work.session.query((d.create_temporary if temporary else d.create_scratch)(table.sql(d), select), f"staging {name}")
    work.tune(table, keys)
    return table


def _ledger(work: Workspace, table: Table) -> Table:
    """Its rows are the fingerprints of the batches without ids that were appended to `table`."""
    return Table(work.schema, work.d.fold(f"sqlenc_appends__{digest(str(table).lower())}"))


def forget_appends(work: Workspace, table: Table) -> None:
    if ledger := work.session.find(_ledger(work, table)):
        work.drop(ledger)


class Insertion:
    """The statements that put `staged` into a table. Making one finds them, and changes none of the table's rows."""

    def __init__(self, work: Workspace, staged: Table, table: Table, mode: Mode) -> None:
        self._work, self._staged, self._table, self._mode = work, staged, table, mode
        self._sql, self._statements = work.d.sql.writing, list[str]()
        self._names = {name.casefold(): name for name in work.session.types(table)}
        self._staged_names = {name.casefold(): name for name in work.session.types(staged)}
        d, values = work.d, {key: work.d.sql.values.column(name) for key, name in self._staged_names.items()}
        counts = [d.count("*"), *(d.sql.survey.rows_where(f"{value} is null") for value in values.values())]
        rows, *nulls = work.session.query(d.sql.survey.measured(staged.sql(d), counts), "counting the rows")[0]
        self.rows = int(rows)  # how many it writes
        # A column without values has no type of its own, and a bare NULL suits any.
        self._values = values | {key: "null" for key, count in zip(values, nulls, strict=True) if count == rows}

    def _insert(self, rows: str | None = None) -> None:
        d = self._work.d
        columns = {d.quote(self._names[key]): value for key, value in self._values.items()}
        self._statements.append(
            self._sql.insert(self._table.sql(d), columns, rows or f"{self._staged.sql(d)} as source")
        )

    def _keys(self, ids: Mapping[str, Kind], names: Mapping[str, str], alias: str = "") -> list[str]:
        d = self._work.d
        columns = {alias + d.quote(names[name.casefold()]): kind for name, kind in ids.items()}
        return [d.exact(d.as_text(column)) if kind == "text" else column for column, kind in columns.items()]

    def replace(self) -> None:
        self._statements.append(self._sql.delete(self._table.sql(self._work.d), [], None))
        self._insert()

    def by_id(self, ids: Mapping[str, Kind], *, unique: bool) -> None:
        """A merge takes out the table's rows that have the new ids. An append leaves out the new rows instead."""
        work, sql, table, staged = self._work, self._sql, self._table.sql(self._work.d), self._staged.sql(self._work.d)
        names = [f"sqlenc_id_{place + 1}" for place in range(len(ids))]
        new = stage(work, "new_ids", sql.ids(staged, self._keys(ids, self._staged_names)), names).sql(work.d)
        for found in work.session.query(sql.bad_id(new, names, unique), "checking the ids"):
            fault = "is NULL in some" if None in tuple(found) else f"is {', '.join(map(repr, found))} in several"
            raise DataError(
                f"To {self._mode} by id, each row needs an id of its own, but {listed(map(repr, ids))} {fault}. "
                "Correct the source."
            )
        if self._mode == "merge":
            self._statements.append(sql.delete(table, self._keys(ids, self._names), new))
            self._insert()
            return
        present = stage(work, "old_ids", sql.present(table, self._keys(ids, self._names, "source."), new), names)
        absent = sql.absent(staged, self._keys(ids, self._staged_names, "source."), present.sql(work.d))
        offered, self.rows = self.rows, int(work.session.query(sql.count(absent), "counting the new rows")[0][0])
        if self.rows < offered:
            log.warning(
                "The table %s already has the ids of %s of the %s rows, so those are not appended. "
                "To write over them, use --mode merge.",
                *(self._table, f"{offered - self.rows:,}", f"{offered:,}"),
            )
        self._insert(absent)

    def once(self) -> None:
        """Without ids, a repeat is a batch of the very same rows, in a table that has not shrunk since."""
        work, d, ledger = self._work, self._work.d, _ledger(self._work, self._table)
        texts = [d.as_text(d.sql.values.column(name)) for _, name in sorted(self._staged_names.items())]
        sums = work.session.query(self._sql.fingerprint(self._staged.sql(d), texts), "examining the rows")[0]
        fingerprint = d.text("-".join(str(int(each or 0)) for each in (self.rows, *sums)))
        if not work.session.find(ledger):
            types = {d.fold("fingerprint"): "varchar(80)", d.fold("row_total"): "bigint"}
            work.session.query(d.define_table(ledger.sql(d), types, False), f"creating {ledger}")
        ((then,),) = work.session.query(self._sql.appended(ledger.sql(d), fingerprint), f"reading {ledger}")
        now = work.count(self._table)
        if self.rows and then is not None and now >= then:
            log.warning("These very rows were already appended to %s, so they are skipped.", self._table)
            self.rows = 0
            return
        self._insert()
        self._statements.append(d.sql.transfer.insert(ledger.sql(d), [f"{fingerprint}, {now + self.rows}"]))

    def run(self) -> None:
        with self._together():
            for statement in self._statements:
                self._work.session.query(statement, f"writing {self._table}")

    @contextmanager
    def _together(self) -> Iterator[None]:
        """Where dropping a scratch table would commit half of the work, it has a transaction of its own."""
        session, step = self._work.session, self._sql.transaction
        if self._work.d.transactional or len(self._statements) < 2:
            yield
            return
        session.query(step("begin"), f"starting on {self._table}")
        try:
            yield
            session.query(step("commit"), f"finishing {self._table}")
        except BaseException:
            with suppress(DatabaseError):
                session.query(step("rollback"), f"restoring {self._table}")
            raise
