{# Each join is a stage or two of a query, which may have 150. #}
{% set max_joins = 30 %}
{% set features_per_scan = 25 %}
{# The default of query.max-length. #}
{% set max_statement = 1000000 %}
{% set no_table = 'TABLE_NOT_FOUND' %}

{% set double_type = 'double' %}
{% set column_types = {'timestamp': 'timestamp(6)'} %}

{% macro without_nan(value) %}
if(is_nan({{ value }}), null, {{ value }})
{% endmacro %}

{# A cast to text keeps 7 digits of a REAL, which may need up to 9. #}
{% macro shortest(value) %}
{{ d.as_double("nullif(format('%s', " ~ value ~ "), 'null')") }}
{% endmacro %}

{# Plain trim also takes tabs and line breaks. #}
{% macro trim(value) %}
trim({{ value }}, ' ')
{% endmacro %}

{% macro listed(features) %}
(values {% for name in features %}({{ d.text(name) }}){{ ', ' if not loop.last }}{% endfor %}) as features (feature)
{% endmacro %}

{% macro md5_60(value) %}
from_base(substr(to_hex(md5(to_utf8({{ value }}))), 1, 15), 16)
{% endmacro %}

{% macro parse_timestamp(value) %}
cast(replace({{ value }}, 'T', ' ') as timestamp(6))
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell, parts.piece
from {{ cells }} as cells
cross join unnest(split(cells.cell, {{ d.text(separator) }})) as parts (piece)
{% endmacro %}

{# The time on a clock in UTC, whatever the session's zone. #}
{% macro utc(value) %}
if(typeof({{ value }}) like '%zone', cast(at_timezone(cast({{ value }} as timestamp(6) with time zone), 'UTC') as timestamp(6)), cast({{ value }} as timestamp(6)))
{% endmacro %}

{% macro date_of(days) %}
date_add('day', {{ days }}, date '1970-01-01')
{% endmacro %}

{# date_diff stops at milliseconds, so the fraction of a second is read from the text. #}
{% macro epoch(value, kind) %}
{% if kind == 'date' %}
(date_diff('day', date '1970-01-01', {{ value }}) * 86400000000)
{% else %}
(date_diff('second', timestamp '1970-01-01 00:00:00', date_trunc('second', {{ d.utc(value) }})) * 1000000
            + cast(substr({{ d.iso_timestamp(value) }}, -6) as bigint))
{% endif %}
{% endmacro %}

{% macro iso_timestamp(value) %}
cast({{ d.utc(value) }} as varchar)
{% endmacro %}

{% macro rename(table, new_name, new_table) %}
alter table {{ table }} rename to {{ new_table }}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from {{ d.quote(namespace[0]) ~ '.' if namespace | length > 1 }}information_schema.tables
where table_schema = {{ d.text(namespace[-1] | lower) if namespace else 'current_schema' }}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
describe {{ table }}
{% endmacro %}
