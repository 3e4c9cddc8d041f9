{% set double_type = 'double' %}
{% set column_types = {'timestamp': 'timestamp_ntz', 'zoned': 'timestamp_tz'} %}
{# REAL and FLOAT4 are other names for DOUBLE. #}
{% set float32 = '' %}
{% set changes_rows = true %}
{% set no_table = "(Object|Table) '.*' does not exist" %}

{# Only an ASCII name can be written without quotes. #}
{% macro fold(name) %}
{{ name | upper if name.isascii() else name }}
{% endmacro %}

{% macro text(value) %}
'{{ value | replace('\\', '\\\\') | replace("'", "''") }}'
{% endmacro %}

{# Even with an exponent, a bare number is fixed-point. #}
{% macro double_literal(digits) %}
{{ d.as_double(d.text(digits)) }}
{% endmacro %}

{% macro without_nan(value) %}
nullif({{ value }}, cast('NaN' as double))
{% endmacro %}

{% macro exact(value) %}
collate({{ value }}, 'utf8')
{% endmacro %}

{# Several text functions refuse text that has a collation. #}
{% macro spelling(key) %}
collate({{ key }}, '')
{% endmacro %}

{% macro trim_trailing(value, character) %}
rtrim({{ value }}, {{ d.text(character) }})
{% endmacro %}

{% macro md5_60(value) %}
to_number(substr(md5({{ value }}), 1, 15), 'XXXXXXXXXXXXXXX')
{% endmacro %}

{% macro matches(value, pattern) %}
regexp_like({{ d.spelling(value) }}, {{ d.text(pattern) }})
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as timestamp_ntz)
{% endmacro %}

{% macro parse_zoned(value) %}
cast({{ value }} || '+00:00' as timestamp_tz)
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell, parts.value as piece
from {{ cells }} as cells, lateral split_to_table({{ d.spelling('cells.cell') }}, {{ d.text(separator) }}) as parts
{% endmacro %}

{% macro date_of(days) %}
cast(dateadd(day, {{ days }}, cast('1970-01-01' as date)) as date)
{% endmacro %}

{% macro epoch(value, kind) %}
date_part(epoch_microsecond, {{ d.parse_timestamp(value) if kind == 'date' else value }})
{% endmacro %}

{% macro iso_date(value) %}
to_char({{ value }}, 'YYYY-MM-DD')
{% endmacro %}

{% macro iso_timestamp(value) %}
to_char(to_timestamp_ntz({{ d.epoch(value, 'timestamp') }}, 6), 'YYYY-MM-DD HH24:MI:SS.FF6')
{% endmacro %}

{# A transient table is not billed for a week of fail-safe storage after it is dropped. #}
{% macro create_scratch(table, select) %}
create transient table {{ table }} as
{{ select }}
{% endmacro %}

{# A bare name would move the table to the session's schema. #}
{% macro rename(table, new_name, new_table) %}
alter table {{ table }} rename to {{ new_table }}
{% endmacro %}

{% macro exchange(table, other, spare) %}
alter table {{ table }} swap with {{ other }}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from {{ d.quote(namespace[0]) ~ '.' if namespace | length > 1 }}information_schema.tables
where table_schema = {{ d.text(namespace[-1]) if namespace else 'current_schema()' }}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
describe table {{ table }}
{% endmacro %}
