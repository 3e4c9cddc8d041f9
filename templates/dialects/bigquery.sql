{% set max_columns = 10000 %}
{% set features_per_scan = 16 %}
{% set max_statement = 1000000 %}

{% set double_type = 'float64' %}
{% set integer_type = 'int64' %}
{% set text_type = 'string' %}
{% set column_types = {'timestamp': 'datetime', 'zoned': 'timestamp', 'decimal': 'bignumeric'} %}
{% set kinds = {'float': 'bignumeric.*'} %}
{% set zoned = 'timestamp' %}
{% set float32 = '' %}
{% set no_schema = 'Not found: Dataset' %}
{% set no_table = 'Not found: Table' %}
{# Ends the definition of each table that a killed run could leave behind. #}
{% set expiry = 'options (expiration_timestamp = timestamp_add(current_timestamp(), interval 1 day))' %}

{# Names and literals escape with a backslash, and neither may hold a line break.
   The Python driver turns %% into % even where there are no parameters, so the second is written by its code. #}
{% macro enclosed(value, mark) %}
{% set escaped = value | replace('\\', '\\\\') | replace(mark, '\\' ~ mark) | replace('\n', '\\n') | replace('\r', '\\r') %}
{{ mark }}{{ escaped | replace('%%', '%\\x25') }}{{ mark }}
{% endmacro %}

{% macro quote(name) %}
{{ d.enclosed(name, '`') }}
{% endmacro %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{% macro text(value) %}
{{ d.enclosed(value, "'") }}
{% endmacro %}

{% macro without_nan(value) %}
if(is_nan({{ value }}), null, {{ value }})
{% endmacro %}

{% macro exact(value) %}
collate({{ value }}, '')
{% endmacro %}

{# A FLOAT64 cannot partition. 17 digits tell all doubles apart, and adding 0 makes -0 the same as 0. #}
{% macro partition(key, kind) %}
{{ "format('%.17g', " ~ key ~ ' + 0)' if kind == 'float' else key }}
{% endmacro %}

{% macro trim(value) %}
trim({{ value }}, ' ')
{% endmacro %}

{% macro trim_trailing(value, character) %}
rtrim({{ value }}, {{ d.text(character) }})
{% endmacro %}

{% macro md5_60(value) %}
cast('0x' || substr(to_hex(md5({{ value }})), 1, 15) as int64)
{% endmacro %}

{% macro matches(value, pattern) %}
regexp_contains({{ d.exact(value) }}, {{ d.text(pattern) }})
{% endmacro %}

{% macro parse_integer(value) %}
cast(cast({{ value }} as numeric) as int64)
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as datetime)
{% endmacro %}

{% macro parse_zoned(value) %}
timestamp({{ value }}, 'UTC')
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell, piece
from {{ cells }} as cells
cross join unnest(split(cells.cell, {{ d.text(separator) }})) as piece
{% endmacro %}

{# A DATETIME or a TIMESTAMP as a TIMESTAMP. A cast would read a DATETIME in the default time zone, and no function
   takes a zone with both types. JSON spells both alike, in UTC, but for a final Z. #}
{% macro instant(value) %}
timestamp(nullif(trim(to_json_string({{ value }}), '"Z'), 'null'), 'UTC')
{% endmacro %}

{% macro date_of(days) %}
date_from_unix_date({{ days }})
{% endmacro %}

{% macro epoch(value, kind) %}
unix_micros({{ 'timestamp(' ~ value ~ ", 'UTC')" if kind == 'date' else d.instant(value) }})
{% endmacro %}

{% macro iso_timestamp(value) %}
format_timestamp('%E4Y-%m-%d %H:%M:%E6S', {{ d.instant(value) }}, 'UTC')
{% endmacro %}

{% macro create_scratch(table, select) %}
create table {{ table }}
{{ expiry }} as
{{ select }}
{% endmacro %}

{% macro create_staged(table, select) %}
{{ d.create_scratch(table, select) }}
{% endmacro %}

{% macro keep_staged(table) %}
alter table {{ table }} set options (expiration_timestamp = null)
{% endmacro %}

{% macro define_table(table, types, temporary) %}
create table {{ table }} (
{% for name, type in types.items() %}
    {{ d.quote(name) }} {{ type }}{{ ',' if not loop.last }}
{% endfor %}
)
{{ expiry }}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from {% for part in namespace %}{{ d.quote(part) }}.{% endfor %}INFORMATION_SCHEMA.TABLES
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
select column_name, data_type
from {% for part in namespace %}{{ d.quote(part) }}.{% endfor %}INFORMATION_SCHEMA.COLUMNS
where table_name = {{ d.text(name) }} and is_hidden = 'NO'
order by ordinal_position
{% endmacro %}
