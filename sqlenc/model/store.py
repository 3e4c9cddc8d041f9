"""Keeps models in a database, so that a reader always finds one whole model.

Each fit writes tables of its own, named for the next generation. Giving its manifest that generation's name is the one
step that makes it the model; of two rival fits, only one can. Older generations are dropped after that, but for
those that the model keeps. Dropping the latest manifest is the one step of a rollback.
"""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from sqlenc.compiler.names import digest, identifier, shorten
from sqlenc.engines.base import Subquery, Table, log
from sqlenc.engines.grants import Grants, grant, grants_on
from sqlenc.engines.workspace import Workspace
from sqlenc.errors import DatabaseError, ModelError, listed, suggest
from sqlenc.model.manifest import Contents, Model, damaged

if TYPE_CHECKING:
    import pyarrow as pa

_MANIFEST = re.compile(r"sqlenc_(\w+?)__v(\d+)", re.IGNORECASE | re.ASCII)
_PART_SIZE = 4000  # characters, for a manifest of up to _MAX_PARTS; a longer one has longer parts
_MAX_PARTS = 400


class Store:
    """The model of one name, in a workspace's schema."""

    def __init__(self, work: Workspace, name: str, place: str) -> None:
        self.work, self.name, self.place = work, name, place
        plain = identifier(name, 24)
        if plain != name:  # my-model and My_Model are two models
            plain = f"{plain[:17].rstrip('_')}_{digest(name)}"
        self._stem = f"sqlenc_{plain}__v"
        self._manifests: dict[int, Model] = {}  # those that have been read

    @cached_property
    def _listing(self) -> list[str]:
        return [] if self.work.session.is_new else self.work.session.tables(self.work.schema)

    def _own(self) -> dict[str, tuple[int, str | None]]:
        """The generation and token of each table of this name. A manifest has no token."""
        pattern = re.compile(rf"{self._stem}(\d+)(?:_([0-9a-f]{{4}})__\w+)?", re.IGNORECASE)
        found = {name: pattern.fullmatch(name) for name in self._listing}
        return {name: (int(match[1]), match[2] and match[2].lower()) for name, match in found.items() if match}

    @property
    def numbers(self) -> list[int]:
        """Those of the generations that have a manifest, latest first."""
        return sorted((generation for generation, token in self._own().values() if token is None), reverse=True)

    @property
    def generation(self) -> int:
        """That of the stored model; 0 if there is none."""
        return max(self.numbers, default=0)

    def _table(self, suffix: str) -> Table:
        return Table(self.work.schema, self.work.d.fold(shorten(self._stem + suffix)))

    def table(self, contents: Contents, step: str) -> Table:
        return self._table(f"{contents.generation}_{contents.token}__{step}")

    def tables(self, contents: Contents) -> dict[str, Table]:
        return {step: self.table(contents, step) for step in contents.tables}

    def parts(self, contents: Contents, step: str) -> dict[int, Table]:
        """The tables that hold a step's rows, by the generation that wrote them. Its own is the last."""
        homes = [*contents.parts.get(step, ()), (contents.generation, contents.token)]
        return {generation: self._table(f"{generation}_{token}__{step}") for generation, token in homes}

    def _needed(self, contents: Contents) -> list[Table]:
        return [table for step in contents.tables for table in self.parts(contents, step).values()]

    def whole(self, contents: Contents, step: str) -> Table:
        """All of a step's rows."""
        d, own = self.work.d, self.table(contents, step)
        if not contents.parts.get(step):
            return own
        tables = [table.sql(d) for table in self.parts(contents, step).values()]
        return Subquery((), step, d.sql.store.whole(tables, [d.quote(name) for name in self.work.session.types(own)]))

    def _manifest(self, generation: int) -> Model:
        if generation not in self._manifests:
            self._manifests[generation] = _read(self.work, self._table(str(generation)), self.name)
        return self._manifests[generation]

    def _readable(self, generation: int) -> Model | None:
        if generation in self.numbers:
            with suppress(ModelError):
                return self._manifest(generation)
        return None

    def generations(self, most: int | None = None) -> list[Model]:
        """The model and the earlier ones that it keeps, latest first, but for any whose manifest is damaged."""
        return [model for generation in self.numbers[:most] if (model := self._readable(generation))]

    def _keeps(self, contents: Contents) -> bool:
        """After a rollback, a generation's number is used again."""
        stored = self._readable(contents.generation)
        return stored is not None and stored.contents.token == contents.token

    def holds(self, model: Model) -> bool:
        """Whether `model` is still the stored one."""
        return self.generation == model.contents.generation and self._keeps(model.contents)

    def require_any(self) -> None:
        if not self.generation:
            names = [model.spec.name for model in stored_models(self.work)]
            hint = suggest(self.name, names) if names else "Fit it first, or check the database and the schema."
            raise ModelError(f"There is no model {self.name!r} in {self.place}. {hint}")

    def read(self, generation: int | None = None) -> Model:
        self.require_any()
        model = self._manifest(generation or self.generation)
        self.verify(model)
        for step, size in self.sizes(model.contents).items():
            if size != model.contents.sizes[step]:
                raise damaged(self.name, f"its table {self.table(model.contents, step)} has gained or lost rows")
        if self.is_unfinished(model.contents):
            log.warning(
                "The last fit or update of %r stored its model, but has not finished writing its training rows: the "
                "file or table may not match the model. If it was stopped, run it again, with --overwrite for a fit.",
                self.name,
            )
        return model

    def is_unfinished(self, contents: Contents) -> bool:
        return self._marker(contents).name in self._listing

    def _marker(self, contents: Contents) -> Table:
        return self.table(contents, "unfinished")

    def mark_unfinished(self, contents: Contents) -> None:
        """Note that the destination may still hold the training rows of an earlier model."""
        d, marker = self.work.d, self.work.keep(self._marker(contents))
        self.work.session.query(d.create_table(marker.sql(d), d.sql.select.one_row()), f"writing {marker}")

    def mark_finished(self, contents: Contents) -> None:
        self.work.drop(self._marker(contents))

    def lock(self) -> bool:
        """Hold back other writers of this model. False if it had to wait, and so may not see what they wrote."""
        return self.work.lock(self.work.schema, self._stem, repr(self.name))

    def use(self, model: Model) -> None:
        """Make the model's tables the workspace's refs."""
        if self.work.d.transactional and not self.work.session.is_local:
            # A refit drops the manifest first. Locking it first here too makes one wait, where they would deadlock.
            self.work.count(self._table(str(model.contents.generation)))
        self.work.refs |= {step: self.whole(model.contents, step) for step in model.contents.tables}

    def sizes(self, contents: Contents) -> dict[str, int]:
        """The number of rows in each fitted table."""
        d, tables = self.work.d, [table.sql(self.work.d) for table in self.tables(contents).values()]
        counted: list[int] = []
        for start in range(0, len(tables), d.max_joins):
            found = self.work.session.query(
                d.sql.store.sizes(tables[start : start + d.max_joins]), "counting categories"
            )
            counted += [int(size) for _, size in sorted(map(tuple, found))]
        return dict(zip(contents.tables, counted, strict=True))

    def verify(self, model: Model) -> None:
        """Refuse a model whose generation is no longer kept, or has lost a table."""
        contents = model.contents
        missing = [table for table in self._needed(contents) if table.name not in self._listing]
        if contents.generation not in self.numbers or (missing and not self._keeps(contents)):
            raise self._replaced()
        if missing:
            raise damaged(self.name, f"its table {missing[0]} is missing")

    def require_latest(self, model: Model) -> None:
        """An earlier generation can score, but not be changed."""
        if not self.holds(model):
            raise self._replaced()

    def _replaced(self) -> ModelError:
        return ModelError(
            f"The model {self.name!r} has been replaced or dropped since it was loaded. Load it again; "
            "if this was a command, run it again."
        )

    def _outrun(self) -> ModelError:
        return ModelError(
            f"Another fit, update or rollback of {self.name!r} finished first, and this one was not stored. "
            "Run it again."
        )

    def claim(self, contents: Contents) -> Contents:
        """`contents`, as those of the next generation."""
        self.work.create_schema(self.work.schema)
        return replace(contents, generation=self.generation + 1, token=secrets.token_hex(2))

    def refuse_to_replace(self, mine: Sequence[Model]) -> None:
        if self.generation and not any(map(self.holds, mine)):
            raise ModelError(
                f"{self.place} already has a model {self.name!r}. Give this one another `name`, "
                "or replace it with --overwrite (overwrite=True)."
            )

    def keeping(self, model: Model, keep: int | None) -> Model:
        """`model`, set to keep this many earlier generations; by default, as many as the stored one does."""
        if keep is None:
            keep = (self._readable(self.generation) or model).contents.keep
        return Model(model.spec, replace(model.contents, keep=keep))

    def write_text(self, table: Table, text: str, what: str) -> None:
        """Make a table of the form that a manifest has."""
        work, size = self.work, max(_PART_SIZE, len(text) // _MAX_PARTS + 1)
        parts = work.d.sql.store.manifest([text[start : start + size] for start in range(0, len(text), size)])
        work.session.query(work.d.create_table(work.keep(table).sql(work.d), parts), f"writing {what}")

    def _pass_on_grants(self, contents: Contents) -> Grants:
        """Each new table gets the grants of its step's old one; failing that, the manifest's, which are returned."""
        if not self.generation:
            return ()
        before, manifest = self._readable(self.generation), self._table(str(self.generation))
        old = self.tables(before.contents) if before else {}
        found = grants_on(self.work.session, self.work.schema, [each.name for each in (manifest, *old.values())])
        for step, table in self.tables(contents).items():
            grant(self.work.session, table, found.get(old.get(step, manifest).name, ()))
        return found.get(manifest.name, ())

    def note(self, name: str) -> Table:
        """A table that outlasts every generation."""
        return self._table(f"0_0000__{name}")

    def notes(self) -> list[Table]:
        return [Table(self.work.schema, name) for name, (generation, _) in self._own().items() if generation == 0]

    def commit(self, model: Model) -> None:
        """Make `model`, whose tables have been written, the stored one."""
        work, generation = self.work, model.contents.generation
        pending, manifest = self.table(model.contents, "manifest"), self._table(str(generation))
        self.write_text(pending, model.to_json(), "the manifest")
        grants = self._pass_on_grants(model.contents)
        if not work.try_rename(pending, manifest):
            raise self._outrun()
        grant(work.session, work.keep(manifest), grants)
        self._manifests[generation] = model
        if work.d.transactional:  # which shows no rival's tables, and lets none commit under the same name
            self._listing.append(manifest.name)
            return
        del self._listing
        if self.numbers[:2] not in ([generation, generation - 1], [1]):  # a rollback leaves a gap
            raise self._outrun()

    def clear_older(self, contents: Contents) -> None:
        """Drop the generations that are not kept, and what killed or outrun fits left."""
        self.work.settle()
        kept = [model.contents for model in self.generations(contents.keep + 1)]
        self._clear(kept, lambda generation: 0 < generation <= contents.generation, self._marker(contents))
        self.work.sweep(self.work.schema, self._listing)

    def _clear(self, kept: Sequence[Contents], among: Callable[[int], bool], *spared: Table) -> None:
        """Drop what no `kept` generation needs. Manifests go before tables, and the latest is the last of them."""
        manifests = [self._table(str(each.generation)) for each in kept]
        needed = {table.name.lower() for each in kept for table in self._needed(each)}
        needed |= {table.name.lower() for table in (*manifests, *spared)}
        own = sorted(self._own().items(), key=lambda item: (item[1][1] is not None, item[1][0]))
        for name, (generation, _) in own:
            if among(generation) and name.lower() not in needed:
                self.work.drop(Table(self.work.schema, name))

    def earlier(self, to: int | None) -> Model:
        """The generation that a rollback leads to, which may be the current one."""
        self.require_any()
        kept = self.numbers
        if to is None and len(kept) == 1:
            raise ModelError(
                f"The model {self.name!r} is at generation {kept[0]}, and keeps none before it. "
                "To be able to go further back, fit or update with --keep N (keep=N)."
            )
        if to is not None and to not in kept:
            raise ModelError(f"The model {self.name!r} keeps no generation {to!r}. Choose from: {listed(kept, 20)}.")
        return self.read(kept[1] if to is None else to)

    def roll_back(self, model: Model) -> None:
        """Drop the generations after `model`'s."""
        first, last = model.contents.generation, self.generation
        for generation in reversed(self.numbers):
            if generation > first:
                self.work.drop(self._table(str(generation)))
        del self._listing
        if self.generation != first:  # a rival has built on what was dropped, and may need its tables
            raise self._outrun()
        self._clear([], lambda generation: first < generation <= last)

    def drop(self) -> None:
        if not self._own():
            self.require_any()
        self._clear([], lambda _: True)

    def download(self, model: Model) -> dict[str, "pa.Table"]:
        """The fitted tables, each in one piece, in a form that is the same for every engine."""
        self.verify(model)
        session, d, tables = self.work.session, self.work.d, {}
        for step, own in self.tables(model.contents).items():
            table = self.whole(model.contents, step)
            kinds = session.columns(own) if table == own else session.kinds(table, session.types(own))
            rows = session.download(d.sql.transfer.converted(table.sql(d), kinds, d.spelling), kinds)
            tables[step] = rows.rename_columns([name.lower() for name in kinds])
        return tables

    def write(self, model: Model, tables: Mapping[str, "pa.Table"]) -> Model:
        """Write the tables of a model that was fitted elsewhere, as those of the next generation."""
        work, d = self.work, self.work.d
        stored = Model(model.spec, self.claim(model.contents)).whole({step: len(rows) for step, rows in tables.items()})
        for step, table in self.tables(stored.contents).items():
            uploaded = work.upload(step, tables[step].to_reader())
            select = d.sql.transfer.converted(uploaded.sql(d), work.session.columns(uploaded), d.exact)
            work.session.query(d.create_table(work.keep(table).sql(d), select), f"writing {table}")
            work.tune(table, stored.contents.tables[step])
        return stored

    def upload(self, model: Model, tables: Mapping[str, "pa.Table"]) -> Model:
        """Store such a model in a database that has no other of its name."""
        self.commit(stored := self.write(model, tables))
        return stored


def read_text(work: Workspace, table: Table, what: str) -> str:
    parts = work.session.query(work.d.sql.store.read_manifest(table.sql(work.d)), f"reading {what}")
    return "".join(str(part) for (part,) in parts)


def _read(work: Workspace, manifest: Table, name: str) -> Model:
    try:
        return Model.from_json(read_text(work, manifest, f"the manifest of {name!r}"), name)
    except DatabaseError as error:
        if not re.search(work.d.no_table, str(error)):
            raise
        raise ModelError(f"The model {name!r} was replaced or dropped while it was read. Load it again.") from None


def stored_models(work: Workspace) -> list[Model]:
    """The latest generation of each readable model in the workspace's schema."""
    found = sorted(
        (match[1], int(match[2]), match[0])
        for name in work.session.tables(work.schema)
        if (match := _MANIFEST.fullmatch(name))
    )
    models = []
    for stem, name in {stem: name for stem, _, name in found}.items():
        try:
            models.append(_read(work, Table(work.schema, name), stem))
        except ModelError as error:
            log.warning("%s", error)
    return models
