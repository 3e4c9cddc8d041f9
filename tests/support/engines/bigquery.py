"""BigQuery's own Python driver, over a stand-in for its service that runs in this process.

ZetaSQL parses every statement and evaluates the queries. The tables and their INFORMATION_SCHEMA live here, so
CREATE, ALTER and DROP are carried out here.
"""

import codecs
import functools
import re

import pyarrow as pa
import sqlalchemy as sa

from engines.base import SqlAlchemyEngine, missing_package
from engines.zetasql import Evaluator, Refused

PROJECT, DATASET = "project", "main"
PART = r"`[^`]+`|\w+"
PATH = rf"(?:{PART})(?:\.(?:{PART}))*"
OPTIONS = r"(?:\s+options \(([^\n]*)\))?"
MAX_QUERY = 1024 * 1024  # characters


class Project:
    """Datasets of tables and views. As in BigQuery, each statement commits at once and names keep their case."""

    def __init__(self, evaluator):
        self.evaluator, self.datasets = evaluator, {DATASET}
        self.tables, self.views, self.expiring = {}, {}, set()  # all by dataset.name

    def execute(self, sql):
        """The Rows of a query; None for any other statement."""
        if len(sql) > MAX_QUERY:
            raise Refused("The query is too large. The maximum standard SQL query length is 1024.00K characters.")
        for pattern, action in {
            rf"create table ({PATH}){OPTIONS} as\s(.*)": self._create_as,
            rf"create table ({PATH}) \((.*?)\){OPTIONS}": self._define,
            rf"create view ({PATH}) as\s(.*)": self._create_view,
            rf"insert into ({PATH}) (.*)": self._insert,
            rf"drop table (?:if exists )?({PATH})": lambda name: self._drop(name, self.tables),
            rf"drop view (?:if exists )?({PATH})": lambda name: self._drop(name, self.views),
            rf"alter table ({PATH}) rename to ({PART})": self._rename,
            rf"alter table ({PATH}) set{OPTIONS}": self._set_options,
            rf"create schema ({PART})": lambda name: self.datasets.add(name.partition(".")[2]),
        }.items():
            if found := re.fullmatch(pattern, re.sub(r"^(\s*--.*\n)*", "", sql).strip(), re.DOTALL):
                self.evaluator.parse(sql.replace(found[3], "select 1") if action == self._create_as else sql)
                action(_name(found[1]), *found.groups()[1:])
                return None
        return self._select(sql)

    def _select(self, sql):
        return self.evaluator.evaluate(*self._flatten(sql))

    def _flatten(self, sql):
        """The statement, and the tables that it reads. ZetaSQL's catalog is flat, so each is called `dataset.name`."""
        read = {}

        def flatten(found):
            name = _name(found[2])
            if re.search(rf"^(with )?{re.escape(found[2])} as \($", sql, re.MULTILINE):
                return found[0]  # a CTE hides a table of its name
            if "INFORMATION_SCHEMA" in name:
                read[name] = self._describe(*name.split(".INFORMATION_SCHEMA."))
            elif name in self.tables or name in self.views or found[2].startswith("`"):
                read[name] = self._rows(name)
            else:
                return found[0]  # a function
            return f"{found[1]}`{name}`"

        return re.sub(rf"\b(from |join )({PATH})", flatten, sql), read

    def _rows(self, name):
        if name in self.views:
            return self._select(self.views[name])
        if name not in self.tables:
            raise Refused(f"Not found: Table {PROJECT}:{name} was not found in location US")
        return self.tables[name]

    def _describe(self, dataset, view):
        self._require(dataset)
        paths = {path.partition(".")[2]: path for path in self.tables | self.views if path.startswith(f"{dataset}.")}
        if view == "COLUMNS":
            names = ["table_name", "column_name", "data_type", "ordinal_position", "is_hidden"]
            rows = [
                (table, name, kind.replace("DOUBLE", "FLOAT64"), place, "NO")
                for table, path in paths.items()
                for place, (name, kind) in enumerate(self._columns(path), 1)
            ]
        else:
            names = ["table_name", "table_type", "view_definition"]
            rows = [
                (table, "VIEW" if path in self.views else "BASE TABLE", self.views.get(path))
                for table, path in paths.items()
                if view == "TABLES" or path in self.views
            ]
        return self.evaluator.rows(pa.table({name: [row[at] for row in rows] for at, name in enumerate(names)}))

    def _columns(self, name):
        try:
            return self._rows(name).columns
        except Refused:  # a view of a table that is gone
            return []

    def _create_as(self, name, options, select):
        self.store(name, self._select(select))
        self._set_options(name, options)

    def _define(self, name, columns, options):
        typed = [f"cast(null as {kind}) as {column}" for column, kind in re.findall(rf"({PART}) (\w+)", columns)]
        self._create_as(name, options, f"select {', '.join(typed)} limit 0")

    def _create_view(self, name, select):
        self.store(name, self._select(select))
        del self.tables[name]
        self.views[name] = select

    def _set_options(self, name, options):
        self._rows(name)
        if options:
            expires = _is_to_come(self.evaluator, options.removeprefix("expiration_timestamp = "))
            (self.expiring.add if expires else self.expiring.discard)(name)

    def _insert(self, name, values):
        values, read = (values, {}) if values.startswith("values") else self._flatten(values)
        self.evaluator.insert(name, values, read | {name: self._rows(name)})

    def _drop(self, name, among):
        among.pop(name, None)
        if name in self.tables or name in self.views:
            raise Refused(f"Cannot drop {PROJECT}:{name}, which has another type")
        self.expiring.discard(name)

    def _rename(self, name, new_name):
        if name in self.views:
            raise Refused(f"Cannot rename {PROJECT}:{name}, which is not a table")
        self.store(new := _name(f"{name.partition('.')[0]}.{new_name}"), self._rows(name))
        if name in self.expiring:
            self.expiring.add(new)
        self._drop(name, self.tables)

    def _require(self, dataset):
        if dataset not in self.datasets:
            raise Refused(f"Not found: Dataset {PROJECT}:{dataset} was not found in location US")

    def store(self, name, rows):
        self._require(name.partition(".")[0])
        names = [column.lower() for column, _ in rows.columns]
        if name in self.tables or name in self.views:
            raise Refused(f"Already Exists: Table {PROJECT}:{name}")
        if len(set(names)) < len(names):
            raise Refused(f"Duplicate column names in {name}")
        for column in names:
            if re.search(r'[!"$()*,./;?@\[\\\]^`{}~]', column) or len(column) > 300:
                raise Refused(f"Invalid field name {column!r}")
        self.tables[name] = rows


@functools.cache
def _is_to_come(evaluator, time):
    return evaluator.evaluate(f"select cast({time} as timestamp) > current_timestamp()", {}).tuples()[0][0]


def _name(path):
    """dataset.name, for a path as SQL has it."""
    plain = codecs.decode(path.replace("`", "").encode("ascii", "backslashreplace"), "unicode_escape")
    plain = plain.removeprefix(f"{PROJECT}.")
    return plain if "." in plain.removeprefix("INFORMATION_SCHEMA.") else f"{DATASET}.{plain}"


class Client:
    """The part of google.cloud.bigquery.Client that the DB-API driver calls."""

    def __init__(self, project):
        self._project = project

    def _ensure_bqstorage_client(self):
        return None

    def query_and_wait(self, query, job_config, page_size):
        from google.api_core.exceptions import BadRequest

        try:
            return Result(self._project.execute(query))
        except Refused as error:
            raise BadRequest(str(error)) from None


class Result(list):
    """The part of a RowIterator that the driver reads."""

    num_dml_affected_rows = None

    def __init__(self, rows):
        from google.cloud.bigquery import Row, SchemaField

        self.schema = [SchemaField(name, kind) for name, kind in rows.columns] if rows else []
        places = {field.name: place for place, field in enumerate(self.schema)}
        super().__init__(Row(values, places) for values in (rows.tuples() if rows else []))
        self.total_rows = len(self)

    def _should_use_bqstorage(self, client, create_bqstorage_client):
        return False


class ZetaSQL(SqlAlchemyEngine):
    name = "zetasql"
    dialect = "bigquery"

    @classmethod
    def missing(cls):
        return missing_package("zetasql", "sqlalchemy_bigquery")

    def start(self):
        self._evaluator = Evaluator()

    def open(self, directory):
        self.project = Project(self._evaluator)
        # With a client of ours, the driver makes none, and so looks for no credentials.
        url = f"bigquery://{PROJECT}/{DATASET}?user_supplied_client=true"
        self.db = self.sqlalchemy = sa.create_engine(url, connect_args={"client": Client(self.project)})

    def quote(self, name):
        return "`" + name.replace("%", "%%") + "`"

    def tables(self):
        paths = (path.partition(".") for path in self.project.tables)
        return sorted(name for dataset, _, name in paths if dataset == DATASET)

    def _create(self, name, table):
        self.project.store(f"{DATASET}.{name}", self._evaluator.rows(table))
