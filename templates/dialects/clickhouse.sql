{# Every cast is to a Nullable type: a cast to any other fails on NULL. #}
{% set max_columns = 2000 %}
{% set settings = ['set max_query_size = 100000000, max_ast_elements = 10000000, max_expanded_ast_elements = 10000000'] %}
{% set resets = ['set max_query_size = default, max_ast_elements = default, max_expanded_ast_elements = default'] %}
{# Otherwise a row without a match gets 0, and an unseen category would not get the prior. #}
{% set query_settings = 'settings join_use_nulls = 1' %}
{% set joins_rename = true %}

{% set double_type = 'Nullable(Float64)' %}
{% set integer_type = 'Nullable(Int64)' %}
{% set text_type = 'Nullable(String)' %}
{% set column_types = {
    'boolean': 'Nullable(Bool)',
    'date': 'Nullable(Date32)',
    'timestamp': "Nullable(DateTime64(6, 'UTC'))",
    'decimal': 'Nullable(Decimal({}, {}))',
} %}
{% set kinds = {'date': 'date32', 'timestamp': 'datetime.*'} %}
{% set table_options = 'engine = MergeTree order by tuple()' %}

{# The driver turns %% into %. #}
{% macro escaped(value, mark) %}
{{ mark }}{{ value | replace('\\', '\\\\') | replace(mark, '\\' ~ mark) | replace('%%', '%\\x25') | replace('%%', '%\\x25') }}{{ mark }}
{% endmacro %}

{% macro quote(name) %}
{{ d.escaped(name, '"') }}
{% endmacro %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{% macro text(value) %}
{{ d.escaped(value, "'") }}
{% endmacro %}

{# A NULL that was made of a NaN keeps the NaN beneath it, on which a plain cast fails. #}
{% macro as_integer(value) %}
{{ 'cast(null as Nullable(Int64))' if value == 'null' else 'accurateCastOrNull(' ~ value ~ ", 'Int64')" }}
{% endmacro %}

{% macro without_nan(value) %}
if(isNaN({{ value }}), null, {{ value }})
{% endmacro %}

{% macro same(left, right, kind) %}
{{ left }} is not distinct from {{ right }}
{% endmacro %}

{# log and exp are fast approximations here, right to about nine digits. #}
{% macro ln(value) %}
(log2({{ value }}) * 0.6931471805599453)
{% endmacro %}

{% macro exp(value) %}
pow(e(), {{ value }})
{% endmacro %}

{% macro fail(message, table) %}
select toInt64(ifNull({{ message }}, '0')) as stopped
from {{ table }} as source
{% endmacro %}

{% macro md5_60(value) %}
toInt64(reinterpretAsUInt64(reverse(unhex(substring(hex(MD5({{ value }})), 1, 15)))))
{% endmacro %}

{% macro lower(value) %}
lowerUTF8({{ value }})
{% endmacro %}

{% macro replace_matches(value, pattern, by) %}
replaceRegexpAll({{ value }}, {{ d.text(pattern) }}, {{ d.text(by) }})
{% endmacro %}

{% macro matches(value, pattern) %}
match({{ value }}, {{ d.text(pattern) }})
{% endmacro %}

{% macro parse_integer(value) %}
toInt64(toDecimal128OrNull({{ value }}, 0))
{% endmacro %}

{% macro parse_timestamp(value) %}
toDateTime64OrNull({{ d.as_text(value) }}, 6, 'UTC')
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell as cell, arrayJoin(splitByString({{ d.text(separator) }}, coalesce(cells.cell, ''))) as piece
from {{ cells }} as cells
{% endmacro %}

{% macro date_of(days) %}
addDays(toDate32('1970-01-01'), {{ days }})
{% endmacro %}

{% macro epoch(value, kind) %}
toUnixTimestamp64Micro(toDateTime64({{ value }}, 6, 'UTC'))
{% endmacro %}

{% macro iso_timestamp(value) %}
toString(toDateTime64({{ value }}, 6, 'UTC'))
{% endmacro %}

{% macro rename(table, new_name, new_table) %}
rename table {{ table }} to {{ new_table }}
{% endmacro %}

{% macro exchange(table, other, spare) %}
exchange tables {{ table }} and {{ other }}
{% endmacro %}

{% macro database(namespace) %}
{{ d.text(namespace | join('.')) if namespace else 'currentDatabase()' }}
{% endmacro %}

{% macro list_tables(namespace) %}
select name
from system.tables
where database = {{ d.database(namespace) }}
{% endmacro %}

{# Tables of many other engines, such as Distributed and Buffer, are views in all but name. #}
{% macro views_named(namespace, name) %}
{{ d.list_tables(namespace) }} and name = {{ d.text(name) }} and not match(engine, 'MergeTree$|Log$|^Memory$')
{% endmacro %}

{% macro view_definition(table, namespace, name) %}
select as_select from system.tables where database = {{ d.database(namespace) }} and name = {{ d.text(name) }} and engine = 'View'
{% endmacro %}

{# A Merge table is made of the tables of a database whose names match a regular expression. #}
{% macro ties(table, namespace, name) %}
select 'partitioned', name
from system.tables
where database = {{ d.database(namespace) }} and name = {{ d.text(name) }} and partition_key not in ('', 'tuple()')
union all
select 'child', name
from system.tables
where engine = 'Merge' and (position(engine_full, {{ d.database(namespace) }}) > 0 or position(engine_full, 'REGEXP') > 0)
    and match({{ d.text(name) }}, replaceAll(extract(engine_full, {{ d.text(", '(.*)'[)]") }}), {{ d.text('\\\\') }}, {{ d.text('\\') }}))
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
describe table {{ table }}
{% endmacro %}
