{# Local rows on their way into a warehouse. `type` is a kind, 'zoned' (a timestamp with a zone) or 'decimal';
   `digits` has a decimal's precision and scale. #}

{% macro column_type(type, digits=none) %}
{% set types = {
    'boolean': 'boolean',
    'integer': d.integer_type,
    'float': d.double_type,
    'text': d.text_type,
    'date': 'date',
    'timestamp': 'timestamp',
    'decimal': 'decimal({}, {})',
} %}
{% set found = d.column_types.get(type) or types.get(type) or sql.transfer.column_type('timestamp') %}
{{ found.format(digits.precision, digits.scale) if type == 'decimal' else found }}
{% endmacro %}

{# Dates, timestamps (in UTC) and decimals are given as text. #}
{% macro constant(value, type, digits) %}
{% if value is none %}
null
{% elif type == 'text' %}
{{ d.text(value) }}
{% elif type == 'boolean' %}
{{ d.boolean(value) }}
{% elif type == 'integer' %}
{{ value }}
{% elif type == 'float' %}
{{ d.as_double(d.text(value | string | replace('inf', 'Infinity'))) if 'inf' in value | string else d.number(value) }}
{% elif type == 'timestamp' %}
{{ d.parse_timestamp(d.text(value)) }}
{% elif type == 'zoned' %}
{{ d.parse_zoned(d.text(value)) }}
{% else %}
cast({{ d.text(value) }} as {{ sql.transfer.column_type(type, digits) }})
{% endif %}
{% endmacro %}

{% macro row(cells) %}
{% for value, (type, digits) in cells %}{{ sql.transfer.constant(value, type, digits) }}{{ ', ' if not loop.last }}{% endfor %}
{% endmacro %}

{# Each of `rows` is a list of values, with commas between them. #}
{% macro insert(table, rows) %}
insert into {{ table }} values ({{ rows | join('),\n(') }})
{% endmacro %}

{% macro long_decimal(number) %}
select {{ sql.transfer.constant(number, 'decimal', {'precision': 38, 'scale': 25}) }} as long_decimal
{% endmacro %}

{# How many of a query's timestamps, which have this many `digits` after the point, need more than six. #}
{% macro finer_times(select, name, digits) %}
{% set text = d.as_text('fetched.' ~ d.quote(name)) %}
select count(*)
from ({{ select }}) as fetched
where {{ text }} like '%.{{ '_' * digits }}%' and {{ text }} not like '%.______{{ '0' * (digits - 6) }}%'
{% endmacro %}

{# A query's columns, with those in `texts` as text. #}
{% macro with_text(select, names, texts) %}
select
{% for name in names %}
{% set value = 'fetched.' ~ d.quote(name) %}
    {{ d.as_text(value) if name in texts else value }} as {{ d.quote(name) }}{{ ',' if not loop.last }}
{% endfor %}
from ({{ select }}) as fetched
{% endmacro %}

{# Rows from another engine get this one's exact keys; rows for another engine lose them. #}
{% macro converted(table, columns, convert) %}
select
{% for name, kind in columns.items() %}
{% set value = 'copied.' ~ d.quote(name) %}
    {{ convert(value) if kind == 'text' else value }} as {{ name | lower }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as copied
{% endmacro %}
