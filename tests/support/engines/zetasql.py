"""BigQuery's dialect, executed by the ZetaSQL reference evaluator. That is BigQuery's language, not its service.

The evaluator runs queries over tables that it is handed, and stores nothing. So the tables and their
INFORMATION_SCHEMA live here, and CREATE, DROP and RENAME, once ZetaSQL has parsed them, are carried out here.
"""

import contextlib
import datetime
import decimal
import functools
import re
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pytest

from engines.base import Engine, missing_package
from sqlenc.compiler.dialects import get_dialect
from sqlenc.engines.base import Backend
from sqlenc.engines.remote import RemoteSession

PART = r"`[^`]+`|\w+"
PATH = rf"(?:{PART})(?:\.(?:{PART}))*"
EPOCH = datetime.date(1970, 1, 1)

TYPES = {
    "BOOL": (pa.types.is_boolean, pa.bool_()),
    "INT64": (pa.types.is_integer, pa.int64()),
    "DOUBLE": (pa.types.is_floating, pa.float64()),
    "NUMERIC": (pa.types.is_decimal, pa.decimal128(38, 9)),
    "DATE": (pa.types.is_date, pa.date32()),
    "TIMESTAMP": (lambda found: pa.types.is_timestamp(found) and found.tz, pa.timestamp("us", "UTC")),
    "DATETIME": (pa.types.is_timestamp, pa.timestamp("us")),
    "STRING": (lambda found: True, pa.string()),
}
PLAIN = {"BOOL": "bool_value", "INT64": "int64_value", "DOUBLE": "double_value", "STRING": "string_value"}
SCALES = {"NUMERIC": 9, "BIGNUMERIC": 38}
CLOCK = {"year": 14, "month": 4, "day": 5, "hour": 5, "minute": 6, "second": 6}  # the bits of a packed DATETIME


class Refused(Exception):
    """ZetaSQL refused a statement, or BigQuery would have."""


def write_cell(cell, kind, value):
    if value is None:
        return
    if kind in PLAIN:
        setattr(cell, PLAIN[kind], value)
    elif kind == "NUMERIC":
        cell.numeric_value = int(value.scaleb(SCALES[kind], decimal.Context(38))).to_bytes(16, "little", signed=True)
    elif kind == "DATE":
        cell.date_value = (value - EPOCH).days
    elif kind == "TIMESTAMP":
        cell.timestamp_value.FromDatetime(value)
    else:
        packed = functools.reduce(lambda bits, part: bits << CLOCK[part] | getattr(value, part), CLOCK, 0)
        cell.datetime_value.bit_field_datetime_seconds, cell.datetime_value.nanos = packed, value.microsecond * 1000


def read_cell(cell, kind):
    if cell.WhichOneof("value") is None:
        return None
    if kind in PLAIN:
        return getattr(cell, PLAIN[kind])
    if kind in SCALES:
        digits = int.from_bytes(getattr(cell, f"{kind.lower()}_value"), "little", signed=True)
        return decimal.Decimal(f"{digits}e-{SCALES[kind]}")
    if kind == "DATE":
        return EPOCH + datetime.timedelta(cell.date_value)
    if kind == "TIMESTAMP":
        return cell.timestamp_value.ToDatetime(datetime.UTC)
    packed, parts = cell.datetime_value.bit_field_datetime_seconds, {}
    for part, bits in reversed(CLOCK.items()):
        packed, parts[part] = divmod(packed, 2**bits)
    return datetime.datetime(**parts, microsecond=cell.datetime_value.nanos // 1000)


@dataclass(frozen=True)
class Rows:
    """A table or a result: (name, type) for each column, and the rows as ZetaSQL's TableContent."""

    columns: list
    content: object

    def tuples(self):
        return [
            tuple(read_cell(cell, kind) for cell, (_, kind) in zip(row.cell, self.columns, strict=True))
            for row in self.content.table_data.row
        ]


class Evaluator:
    """ZetaSQL, compiled to WebAssembly. Its messages are used bare, as the package's wrappers copy every cell."""

    def __init__(self):
        from zetasql.core import ServerError, ZetaSqlLocalService
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2
        from zetasql.wasi._pb2.zetasql.proto import options_pb2
        from zetasql.wasi._pb2.zetasql.public import type_pb2

        self._client, self._error = ZetaSqlLocalService.get_instance().wasm_client, ServerError
        self._messages, self._kinds = local_service_pb2, type_pb2.TypeKind
        request = local_service_pb2.LanguageOptionsRequest(maximum_features=True)
        self._language = self._call("GetLanguageOptions", request, options_pb2.LanguageOptionsProto)
        collation = ["FEATURE_ANNOTATION_FRAMEWORK", "FEATURE_COLLATION_SUPPORT"]
        self._language.MergeFrom(
            options_pb2.LanguageOptionsProto(product_mode="PRODUCT_EXTERNAL", enabled_language_features=collation)
        )

    def _call(self, method, request, response):
        try:
            return self._client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
        except self._error as error:
            raise Refused(str(error)) from None

    def parse(self, sql):
        request = self._messages.ParseRequest(sql_statement=sql, options=self._language)
        self._call("Parse", request, self._messages.ParseResponse)

    def _over(self, request, tables):
        request.options.language_options.CopyFrom(self._language)
        request.options.default_timezone = "UTC"
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name, rows in tables.items():
            table = request.simple_catalog.table.add(name=name)
            for column, kind in rows.columns:
                table.column.add(name=column).type.type_kind = self._kinds.Value(f"TYPE_{kind}")
            request.table_content[name].CopyFrom(rows.content)
        return request

    def insert(self, rows, values):
        request = self._over(self._messages.EvaluateModifyRequest(sql=f"insert into t {values}"), {"t": rows})
        request.options.language_options.supported_statement_kinds[:] = []
        for row in self._call("EvaluateModify", request, self._messages.EvaluateModifyResponse).content:
            rows.content.table_data.row.add(cell=row.cell)

    def evaluate(self, sql, tables):
        request = self._over(self._messages.EvaluateQueryRequest(sql=sql), tables)
        response = self._call("EvaluateQuery", request, self._messages.EvaluateQueryResponse)
        columns = [
            (column.name, self._kinds.Name(column.type.type_kind).removeprefix("TYPE_"))
            for column in response.prepared.columns
        ]
        return Rows(columns, response.content)

    def rows(self, table):
        """An Arrow table as Rows."""
        kinds = [next(kind for kind, (test, _) in TYPES.items() if test(field.type)) for field in table.schema]
        arrays = [column.cast(TYPES[kind][1]).to_pylist() for column, kind in zip(table.columns, kinds, strict=True)]
        content = self._messages.TableContent()
        content.table_data.SetInParent()
        for values in zip(*arrays, strict=True):
            row = content.table_data.row.add()
            for kind, value in zip(kinds, values, strict=True):
                write_cell(row.cell.add(), kind, value)
        return Rows(list(zip(table.column_names, kinds, strict=True)), content)


class Project(Backend):
    """A default dataset, and any others. As in BigQuery, each statement commits at once and names keep their case."""

    label = "the ZetaSQL evaluator"

    def __init__(self, evaluator):
        self.evaluator, self.dialect = evaluator, get_dialect("bigquery")
        self.tables, self.datasets = {}, {""}

    @contextlib.contextmanager
    def session(self, *, write):
        with contextlib.ExitStack() as stack:
            yield ProjectSession(self, stack, write=write)

    def execute(self, sql):
        """The Rows of a query; None for any other statement."""
        for pattern, action in {
            rf"create table ({PATH})(?:\noptions [^\n]*\))? as\s(.*)": self._create_as,
            rf"create table ({PATH}) \((.*)\)": self._define,
            rf"insert into ({PATH}) (.*)": self._insert,
            rf"drop table if exists ({PATH})": lambda name: self.tables.pop(name, None),
            rf"alter table ({PATH}) rename to ({PART})": self._rename,
            rf"create schema ({PART})": self.datasets.add,
        }.items():
            if found := re.fullmatch(pattern, sql, re.DOTALL):
                self.evaluator.parse(sql.replace(found[2], "select 1") if action == self._create_as else sql)
                action(found[1].replace("`", ""), *found.groups()[1:])
                return None
        return self._select(sql)

    def _select(self, sql):
        """The evaluator's catalog is flat, so `dataset`.`table` is handed to it as `dataset.table`."""
        read = {}

        def flatten(found):
            name = found[2].replace("`", "")
            if name in self.tables or "INFORMATION_SCHEMA" in name:
                read[name] = self.tables.get(name) or self._describe(name)
                return f"{found[1]}`{name}`"
            return found[0]

        return self.evaluator.evaluate(re.sub(rf"\b(from |join )({PATH})", flatten, sql), read)

    def _describe(self, view):
        dataset = view.partition("INFORMATION_SCHEMA")[0].rstrip(".")
        self._require(dataset)
        tables = {path.rpartition(".")[2]: rows for path, rows in self.tables.items() if _dataset(path) == dataset}
        if view.endswith(".TABLES"):
            return self.evaluator.rows(pa.table({"table_name": list(tables)}))
        columns = [
            (table, name, kind.replace("DOUBLE", "FLOAT64"), place, "NO")
            for table, rows in tables.items()
            for place, (name, kind) in enumerate(rows.columns, 1)
        ]
        names = ["table_name", "column_name", "data_type", "ordinal_position", "is_hidden"]
        return self.evaluator.rows(pa.table(list(map(list, zip(*columns, strict=True))), names=names))

    def _create_as(self, name, select):
        self.store(name, self._select(select))

    def _define(self, name, columns):
        typed = [f"cast(null as {kind}) as {column}" for column, kind in re.findall(rf"({PART}) (\w+)", columns)]
        self._create_as(name, f"select {', '.join(typed)} limit 0")

    def _insert(self, name, values):
        self.evaluator.insert(self._table(name), values)

    def _rename(self, name, new_name):
        self.store(".".join(filter(None, [_dataset(name), new_name.strip("`")])), self._table(name))
        del self.tables[name]

    def _table(self, name):
        if name not in self.tables:
            raise Refused(f"Not found: Table {name}")
        return self.tables[name]

    def _require(self, dataset):
        if dataset not in self.datasets:
            raise Refused(f"Not found: Dataset {dataset}")

    def store(self, name, rows):
        self._require(_dataset(name))
        names = [column.lower() for column, _ in rows.columns]
        if name in self.tables:
            raise Refused(f"Already Exists: Table {name}")
        if len(set(names)) < len(names):
            raise Refused(f"Duplicate column names in {name}")
        for column in names:
            if re.search(r'[!"$()*,./;?@\[\\\]^`{}~]', column) or len(column) > 300:
                raise Refused(f"Invalid field name {column!r}")
        self.tables[name] = rows


def _dataset(path):
    return path.rpartition(".")[0]


class ProjectSession(RemoteSession):
    failures = (Refused,)

    def __init__(self, project, stack, *, write):
        super().__init__(project.dialect, stack, None, write=write)
        self._project = project

    def query(self, sql, what):
        with self.doing(what, sql):
            return self._execute(sql)

    def _execute(self, sql):
        rows = self._project.execute(sql)
        return rows.tuples() if rows else []

    def _fetch(self, sql, size):
        return filter(None, [self._execute(sql)])


class ZetaSQL(Engine):
    name = "zetasql"

    @classmethod
    def missing(cls):
        return missing_package("zetasql")

    def start(self):
        self._evaluator = Evaluator()

    def open(self, directory):
        self.db = Project(self._evaluator)

    def shared(self):
        pytest.skip("the evaluator's tables live in this process")

    def quote(self, name):
        return f"`{name}`"

    def query(self, sql):
        rows = self.db.execute(sql)
        return rows and pd.DataFrame(rows.tuples(), columns=[name for name, _ in rows.columns])

    def tables(self):
        return sorted(name for name in self.db.tables if not _dataset(name))

    def _create(self, name, table):
        self.db.store(name, self._evaluator.rows(table))
