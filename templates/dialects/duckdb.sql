{% set max_columns = 10000 %}
{% set max_joins = 100 %}
{% set brisk_joins = 24 %}
{% set transactional = true %}
{% set temporary = ['view', 'scratch'] %}
{% set recomputes_folds = true %}
{% set hashes_distinct = true %}
{% set sorts_codes = true %}

{% set advice = {'is of type View': 'A view is never replaced: drop it, or choose another name.'} %}

{% set double_type = 'double' %}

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

{% macro md5_60(value) %}
cast('0x' || substr(md5({{ value }}), 1, 15) as bigint)
{% endmacro %}

{% macro matches(value, pattern) %}
regexp_matches({{ value }}, {{ d.text(pattern) }})
{% endmacro %}

{% macro spells_timestamp(value) %}
try_cast({{ value }} as timestamp) is not null and {{ d.matches(value, '^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?$') }}
{% endmacro %}

{% macro pieces(separator) %}
select cells.cell, unnest(string_split(cells.cell, {{ d.text(separator) }})) as piece
    from cells
{% endmacro %}

{% macro epoch(value, kind) %}
epoch_us({{ value }})
{% endmacro %}

{% macro iso_timestamp(value) %}
strftime(make_timestamp(epoch_us({{ value }})), '%Y-%m-%d %H:%M:%S.%f')
{% endmacro %}

{% macro create_scratch(table, select) %}
create temporary table {{ table }} as
{{ select }}
{% endmacro %}

{% macro create_schema(schema) %}
create schema if not exists {{ schema }}
{% endmacro %}

{# ---- What the DuckDB back end asks of its own engine ---- #}

{% macro describe(table) %}
select column_name, column_type from (describe select * from {{ table }})
{% endmacro %}

{# One part is a schema, or else a database. #}
{% macro list_tables(namespace) %}
{% set parts = namespace | map('lower') | list %}
select table_name
from information_schema.tables
{% if not parts %}
where table_catalog in (current_database(), 'temp') and table_schema in (current_schema())
{% elif parts | length == 1 %}
where (table_catalog = current_database() and lower(table_schema) = {{ d.text(parts[0]) }})
    or (lower(table_catalog) = {{ d.text(parts[0]) }} and table_schema = 'main')
{% else %}
where lower(table_catalog) = {{ d.text(parts[0]) }} and lower(table_schema) = {{ d.text(parts[1]) }}
{% endif %}
{% endmacro %}

{# Swaps an in-memory engine's database for an empty one. The one in use cannot be detached. #}
{% macro empty_memory() %}
attach ':memory:' as spare; use spare; detach memory;
attach ':memory:' as memory; use memory; detach spare
{% endmacro %}

{% macro databases() %}
select lower(database_name) from duckdb_databases()
{% endmacro %}

{% set sorts_backwards = "select current_setting('default_order') ilike 'desc%'" %}

{% macro configure(setting, value) %}
set {{ setting }} = {{ d.text(value) }}
{% endmacro %}

{# Outside a transaction, each statement has an id of its own. #}
{% set transaction_id = 'select txid_current()' %}
