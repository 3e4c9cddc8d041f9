{% set max_columns = 10000 %}
{# It allows more, but is faster with the columns in parts. #}
{% set max_joins = 32 %}
{% set features_per_scan = 16 %}
{% set sorts_stacks = true %}
{% set counts_apart = 32 %}
{% set transactional = true %}
{% set temporary = ['scratch'] %}
{% set recomputes_folds = true %}
{% set hashes_distinct = true %}
{% set joins_as_of = true %}
{% set traces_views = true %}

{% set double_type = 'double' %}
{% set float32 = 'float' %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{% macro as_short(value) %}
cast({{ value }} as integer)
{% endmacro %}

{% macro without_nan(value) %}
nullif({{ value }}, cast('nan' as double))
{% endmacro %}

{% macro exact(value) %}
{{ value }} collate "binary"
{% endmacro %}

{% macro listed(features) %}
(values {% for name in features %}({{ d.text(name) }}){{ ', ' if not loop.last }}{% endfor %}) as features (feature)
{% endmacro %}

{% macro same(left, right, kind) %}
{{ left }} is not distinct from {{ right }}
{% endmacro %}

{% macro mod(value, divisor) %}
{{ '(' ~ value ~ ')' if ' ' in value else value }} % {{ divisor }}
{% endmacro %}

{% macro count_distinct_between(value, lowest, highest) %}
bit_count(bitstring_agg({{ value }}, {{ d.as_integer(lowest) }}, {{ d.as_integer(highest) }}))
{% endmacro %}

{% macro trim(value) %}
trim({{ value }}, ' ')
{% endmacro %}

{% macro fail(message, table) %}
select error({{ message }}) as stopped
from {{ table }} as source
{% endmacro %}

{% macro md5_60(value) %}
cast('0x' || substr(md5({{ value }}), 1, 15) as bigint)
{% endmacro %}

{% macro replace_matches(value, pattern, by) %}
regexp_replace({{ value }}, {{ d.text(pattern) }}, {{ d.text(by) }}, 'g')
{% endmacro %}

{% macro matches(value, pattern) %}
regexp_matches({{ value }}, {{ d.text(pattern) }})
{% endmacro %}

{% macro spells_date(value) %}
try_cast({{ value }} as date) is not null and {{ d.matches(value, '^[0-9]{4}-[0-9]{2}-[0-9]{2}$') }}
{% endmacro %}

{% macro spells_integer(value) %}
try_cast({{ value }} as bigint) is not null and {{ d.matches(value, '^-?(0|[1-9][0-9]{0,18})([.]0+)?$') }}
{% endmacro %}

{% macro spells_timestamp(value) %}
try_cast({{ value }} as timestamp) is not null and {{ d.matches(value, '^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?$') }}
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell, unnest(string_split(cells.cell, {{ d.text(separator) }})) as piece
from {{ cells }} as cells
{% endmacro %}

{# epoch_us does not take a TIMESTAMPTZ_NS. #}
{% macro without_nanoseconds(value) %}
make_timestamp(epoch_ns({{ value }}) // 1000)
{% endmacro %}

{% macro epoch(value, kind) %}
epoch_us({{ value }})
{% endmacro %}

{% macro in_zone(epoch, zone) %}
epoch_us(timezone({{ d.text(zone) }}, make_timestamptz({{ epoch }})))
{% endmacro %}

{% macro iso_timestamp(value) %}
strftime(make_timestamp(epoch_us({{ value }})), '%Y-%m-%d %H:%M:%S.%f')
{% endmacro %}

{% macro create_scratch(table, select) %}
{{ d.create_temporary(table, select) }}
{% endmacro %}

{% macro create_schema(schema) %}
create schema if not exists {{ schema }}
{% endmacro %}

{# ---- What the DuckDB back end asks of its own engine ---- #}

{% macro create_view(table, select) %}
create temporary view {{ table }} as
{{ select }}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
describe select * from {{ table }}
{% endmacro %}

{# One part is a schema, or else a database. #}
{% macro within(namespace, catalog='database_name', schema='schema_name') %}
{% set parts = namespace | map('lower') | list %}
{% if not parts %}
{{ catalog }} in (current_database(), 'temp') and {{ schema }} in (current_schema())
{% elif parts | length == 1 %}
(({{ catalog }} = current_database() and lower({{ schema }}) = {{ d.text(parts[0]) }})
    or (lower({{ catalog }}) = {{ d.text(parts[0]) }} and {{ schema }} = 'main'))
{% else %}
lower({{ catalog }}) = {{ d.text(parts[0]) }} and lower({{ schema }}) = {{ d.text(parts[1]) }}
{% endif %}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from information_schema.tables
where {{ d.within(namespace, 'table_catalog', 'table_schema') }}
{% endmacro %}

{# A temporary view hides a table of its name, and a generated column is worked out anew on every read. #}
{% macro is_steady(table, namespace, name) %}
select 1
from duckdb_tables()
where {{ d.within(namespace) }} and table_name = {{ d.text(name) }} and sql not like '%GENERATED ALWAYS%'
    and database_name in (select database_name from duckdb_databases() where type = 'duckdb')
    and lower(table_name) not in (select lower(view_name) from duckdb_views() where temporary)
{% endmacro %}

{% macro view_definition(table, namespace, name) %}
select sql from duckdb_views() where {{ d.within(namespace) }} and view_name = {{ d.text(name) }}
{% endmacro %}

{% macro ties(table, namespace, name) %}
select 'view', view_name from duckdb_views() where {{ d.within(namespace) }} and view_name = {{ d.text(name) }}
union all
select 'referenced', 'a foreign key of ' || table_name
from duckdb_constraints()
where {{ d.within(namespace) }} and lower(referenced_table) = lower({{ d.text(name) }}) and table_name <> {{ d.text(name) }}
{% endmacro %}

{% set database_files = "select path || unnest(['', '.wal']) from duckdb_databases() where path is not null" %}

{# The database, schema, name and syntax tree of each view and macro. #}
{% set definitions %}
select database_name, schema_name, view_name, json_serialize_sql(regexp_replace(sql, '^("[^"]*"|[^"])*? AS ', ''))
from duckdb_views()
where not internal
union all
select database_name, schema_name, function_name, json_serialize_sql(if(function_type = 'macro', 'select ', '') || macro_definition)
from duckdb_functions()
where not internal and macro_definition is not null
{% endset %}

{# Gives the SELECT of an expression, from its syntax tree. #}
{% macro select_of(tree) %}
select json_deserialize_sql(json_object('statements', [json_merge_patch(
    json_serialize_sql('select 1') -> '$.statements[0]', {{ d.text('{"node": {"select_list": [' ~ tree ~ ']}}') }}
)]))
{% endmacro %}

{# DuckDB also opens data files and other engines' databases, and would store nothing in the former. #}
{% set is_own_file %}
select path is not null and type = 'duckdb' from duckdb_databases() where database_name = current_database()
{% endset %}

{# Swaps an in-memory engine's database for an empty one. The one in use cannot be detached. #}
{% set empty_memory %}
attach ':memory:' as spare; use spare; detach memory;
attach ':memory:' as memory; use memory; detach spare
{% endset %}

{% set databases = 'select lower(database_name) from duckdb_databases()' %}

{% set memory_limit = "select parse_formatted_bytes(current_setting('memory_limit'))" %}
{# Whether a caller's connection sorts backwards, and whether it compares text by a collation. #}
{% set habits = "select current_setting('default_order') ilike 'desc%', current_setting('default_collation') <> ''" %}

{% macro configure(setting, value) %}
set {{ setting }} = {{ d.text(value) }}
{% endmacro %}

{# Outside a transaction, each statement has an id of its own. #}
{% set transaction_id = 'select txid_current()' %}
