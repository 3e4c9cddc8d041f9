{# Whether a table is broadcast goes by its size, which a stack would hide. #}
{% set max_stack = 1 %}
{% set max_columns = 1600 %}
{% set transactional = true %}
{% set settings = ["set local timezone to 'UTC'"] %}
{% set nests_with = false %}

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

{% macro pieces(separator) %}
select lists.cell, cast(part as varchar(max)) as piece
    from (
        select cells.cell, split_to_array({{ d.spelling('cells.cell') }}, {{ d.text(separator) }}) as parts
        from cells
    ) as lists, lists.parts as part
{% endmacro %}

{% macro epoch(value, kind) %}
datediff(microsecond, cast('1970-01-01' as timestamp), cast({{ value }} as timestamp))
{% endmacro %}

{% macro iso_date(value) %}
to_char({{ value }}, 'YYYY-MM-DD')
{% endmacro %}

{% macro iso_timestamp(value) %}
to_char(cast({{ value }} as timestamp), 'YYYY-MM-DD HH24:MI:SS.US')
{% endmacro %}

{% macro within(namespace) %}
database_name = {{ d.text(namespace[0]) if namespace | length > 1 else 'current_database()' }}
    and schema_name = {{ d.text(namespace[-1]) if namespace else 'current_schema()' }}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from svv_all_tables
where {{ d.within(namespace) }}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
select
    column_name,
    case when data_type = 'numeric' then 'numeric(' || numeric_precision || ',' || numeric_scale || ')' else data_type end
from svv_all_columns
where {{ d.within(namespace) }} and table_name = {{ d.text(name) }}
order by ordinal_position
{% endmacro %}
