"""The ZetaSQL reference evaluator, which runs BigQuery's language over tables that it is handed, and stores nothing."""

import datetime
import decimal
import functools
from dataclasses import dataclass

import pyarrow as pa

# A project may choose its default time zone, so no result may depend on it.
ZONE = "America/New_York"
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
        request.options.default_timezone = ZONE
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for name, rows in tables.items():
            table = request.simple_catalog.table.add(name=name)
            for column, kind in rows.columns:
                table.column.add(name=column).type.type_kind = self._kinds.Value(f"TYPE_{kind}")
            request.table_content[name].CopyFrom(rows.content)
        return request

    def insert(self, name, values, tables):
        request = self._over(self._messages.EvaluateModifyRequest(sql=f"insert into `{name}` {values}"), tables)
        request.options.language_options.supported_statement_kinds[:] = []
        for row in self._call("EvaluateModify", request, self._messages.EvaluateModifyResponse).content:
            tables[name].content.table_data.row.add(cell=row.cell)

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
