{# Spark 3.4 or later. Nothing here depends on the session's time zone or ANSI mode. #}


{% set double_type = 'double' %}
{% set text_type = 'string' %}
{% set column_types = {'timestamp': 'timestamp_ntz', 'zoned': 'timestamp'} %}
{% set zoned = 'timestamp' %}
{% set float32 = 'float' %}
{% set table_options = 'using parquet' %}
{% set listed_name = 1 %}
{% set no_schema = 'SCHEMA_NOT_FOUND' %}
{% set no_table = 'TABLE_OR_VIEW_NOT_FOUND' %}

{# Spark replaces ${name} with a setting, even inside a literal. #}
{% macro text(value) %}
'{{ value | replace('\\', '\\\\') | replace("'", "\\'") | replace('${', '$\\u007b') }}'
{% endmacro %}

{% macro quote(name) %}
`{{ name | replace('`', '``') }}`
{% endmacro %}

{% macro without_nan(value) %}
nanvl({{ value }}, null)
{% endmacro %}

{% macro same(left, right, kind) %}
{{ left }} <=> {{ right }}
{% endmacro %}

{# floor gives a bigint, which can overflow. #}
{% macro rounded(value) %}
rint({{ value }})
{% endmacro %}

{% macro fail(message, table) %}
select raise_error(faults.message) as stopped
from (select {{ message }} as message from {{ table }} as source) as faults
where faults.message is not null
{% endmacro %}

{% macro md5_60(value) %}
cast(conv(substr(md5({{ value }}), 1, 15), 16, 10) as bigint)
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as timestamp_ntz)
{% endmacro %}

{% macro parse_zoned(value) %}
cast({{ value }} || 'Z' as timestamp)
{% endmacro %}

{# split takes a regular expression. #}
{% macro pieces(separator, cells) %}
select cells.cell, explode(split(cells.cell, {{ d.text('\\Q' ~ separator | replace('\\E', '\\E\\\\E\\Q') ~ '\\E') }})) as piece
from {{ cells }} as cells
{% endmacro %}

{% macro date_of(days) %}
date_from_unix_date(cast({{ days }} as int))
{% endmacro %}

{% macro epoch(value, kind) %}
{% if kind == 'date' %}
(unix_date({{ value }}) * 86400000000)
{% else %}
unix_micros(if(typeof({{ value }}) = 'timestamp', cast({{ value }} as timestamp), {{ d.parse_zoned(d.as_text(value)) }}))
{% endif %}
{% endmacro %}

{% macro iso_timestamp(value) %}
{% set clock = d.as_text("timestamp_ntz '1970-01-01 00:00:00' + interval '0.000001' second * " ~ d.epoch(value, 'timestamp')) %}
substr({{ clock }}, 1, 19) || '.' || rpad(substr({{ clock }}, 21), 6, '0')
{% endmacro %}

{% macro rename(table, new_name, new_table) %}
alter table {{ table }} rename to {{ new_table }}
{% endmacro %}

{% macro list_tables(namespace) %}
show tables{% for part in namespace %}{{ ' in ' if loop.first else '.' }}{{ d.quote(part) }}{% endfor %}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
describe query select * from {{ table }}
{% endmacro %}
