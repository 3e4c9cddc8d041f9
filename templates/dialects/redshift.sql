{% set max_columns = 1600 %}
{% set transactional = true %}
{% set nests_with = false %}
{% set no_table = 'relation .* does not exist|dropped by concurrent transaction' %}
{# The limit of a cluster with one node. #}
{% set max_fetch = 1000 %}
{% set max_statement = 16000000 %}

{# A column of plain VARCHAR holds 256 bytes. In a cast, it is as long as it needs to be. #}
{% set column_types = {'text': 'varchar(max)', 'zoned': 'timestamptz'} %}

{% macro text(value) %}
'{{ value | replace('\\', '\\\\') | replace("'", "''") }}'
{% endmacro %}

{# Even with an exponent, a bare number is a decimal. #}
{% macro double_literal(digits) %}
{{ d.as_double(d.text(digits)) }}
{% endmacro %}

{% macro without_nan(value) %}
nullif({{ value }}, cast('NaN' as double precision))
{% endmacro %}

{# A double rounded to some significant digits. It goes through text, to be the double that those digits spell. #}
{% macro significant(value, digits) %}
{% set exponent = '(floor(log(abs(' ~ value ~ '))) - ' ~ (digits - 1) ~ ')' %}
{% set whole = d.as_integer('round(' ~ value ~ ' / power(10, ' ~ exponent ~ '))') %}
{{ d.as_double(d.concat([d.as_text(whole), "'e'", d.as_text(d.as_integer(exponent))])) }}
{% endmacro %}

{# A REAL is printed with 6 digits, and may need up to 9. #}
{% macro shortest(value) %}
{% set double = d.as_double(value) %}
case
            when {{ double }} = 0 or not abs({{ double }}) < {{ d.number(1e39) }} then {{ double }}
{% for digits in (6, 7, 8) %}
            when cast({{ d.significant(double, digits) }} as real) = {{ value }}
                then {{ d.significant(double, digits) }}
{% endfor %}
            else {{ d.significant(double, 9) }}
        end
{% endmacro %}

{# Comparisons ignore trailing spaces, so a key ends in a bar. #}
{% macro exact(value) %}
collate({{ value }} || '|', 'case_sensitive')
{% endmacro %}

{% macro exact_text(value) %}
{{ d.text(value ~ '|') }}
{% endmacro %}

{% macro spelling(key) %}
left({{ key }}, len({{ key }}) - 1)
{% endmacro %}

{% macro ordered(key) %}
{{ d.spelling(key) }} || chr(1)
{% endmacro %}

{# A 32-bit divisor would give a 32-bit result, whose square overflows. #}
{% macro mod(value, divisor) %}
mod({{ value }}, {{ d.as_integer(divisor) }})
{% endmacro %}

{% macro md5_60(value) %}
strtol(substring(md5({{ value }}), 1, 15), 16)
{% endmacro %}

{% macro matches(value, pattern) %}
{{ value }} ~ {{ d.text(pattern) }}
{% endmacro %}

{% macro parse_zoned(value) %}
cast({{ value }} || '+00' as timestamptz)
{% endmacro %}

{% macro pieces(separator, cells) %}
select lists.cell, cast(part as varchar(max)) as piece
from (
    select cells.cell, split_to_array({{ d.spelling('cells.cell') }}, {{ d.text(separator) }}) as parts
    from {{ cells }} as cells
) as lists, lists.parts as part
{% endmacro %}

{# The time on a clock in UTC, where a cast would use the session's zone. The bare literal takes the type of `value`,
   so its offset counts for a TIMESTAMPTZ and is ignored for a TIMESTAMP. #}
{% macro utc(value) %}
(cast('1970-01-01' as timestamp) + ({{ value }} - '1970-01-01 00:00:00+00'))
{% endmacro %}

{% macro epoch(value, kind) %}
datediff(microsecond, cast('1970-01-01' as timestamp), {{ d.parse_timestamp(value) if kind == 'date' else d.utc(value) }})
{% endmacro %}

{% macro iso_date(value) %}
to_char({{ value }}, 'YYYY-MM-DD')
{% endmacro %}

{% macro iso_timestamp(value) %}
to_char({{ d.utc(value) }}, 'YYYY-MM-DD HH24:MI:SS.US')
{% endmacro %}

{% macro within(namespace) %}
database_name = {{ d.text(namespace[0]) if namespace | length > 1 else 'current_database()' }}
    and schema_name = {{ d.text(namespace[-1]) }}
{% endmacro %}

{# The SVV views also know external schemas and other databases. But they are read on the compute nodes, which do not
   know the search path, so a name without a schema is looked up in the leader node's catalog. #}
{% macro list_tables(namespace) %}
{% if namespace %}
select table_name
from svv_all_tables
where {{ d.within(namespace) }}
{% else %}
select relations.relname
from pg_catalog.pg_class as relations
inner join pg_catalog.pg_namespace as spaces on spaces.oid = relations.relnamespace
where relations.relkind in ('r', 'v') and spaces.nspname <> 'pg_catalog' and pg_table_is_visible(relations.oid)
{% endif %}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
{% if namespace %}
select
    column_name,
    case when data_type = 'numeric' then 'numeric(' || numeric_precision || ',' || numeric_scale || ')' else data_type end
from svv_all_columns
where {{ d.within(namespace) }} and table_name = {{ d.text(name) }}
order by ordinal_position
{% else %}
select col_name, col_type
from pg_get_cols({{ d.text(table) }}) as cols (view_schema name, view_name name, col_name name, col_type varchar, col_num int)
order by col_num
{% endif %}
{% endmacro %}
