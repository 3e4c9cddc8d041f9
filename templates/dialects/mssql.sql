{# SQL Server 2022 or later, and Azure SQL: earlier releases lack GREATEST and LEAST. #}
{# A row holds 8,060 bytes. #}
{% set max_columns = 950 %}
{# A new table locks its rows of the catalog until it is committed, so a run in one transaction would keep everyone
   who lists tables waiting. #}
{% set autocommit = true %}
{% set nests_with = false %}
{% set no_table = 'Invalid object name' %}

{% set double_type = 'float' %}
{% set text_type = 'nvarchar(max)' %}
{% set column_types = {'boolean': 'bit', 'timestamp': 'datetime2(6)', 'zoned': 'datetimeoffset(6)'} %}
{# TIMESTAMP is a row's version here, and not a time. #}
{% set kinds = {'boolean': 'bit', 'float': '(small)?money', 'timestamp': 'smalldatetime', 'text': 'timestamp'} %}

{% set binary = 'collate Latin1_General_100_BIN2' %}
{% set day = '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]' %}

{% macro quote(name) %}
{{ refuse('The name ' ~ name | tojson ~ ' has a line break, which the mssql dialect cannot write. Rename it.') if '\n' in name }}
[{{ name | replace(']', ']]') }}]
{% endmacro %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{# A backslash would swallow a line break that follows it, and create_table counts on a literal having none. #}
{% macro text(value) %}
{% set spelled = "N'" ~ value | replace("'", "''") | replace('\r', "' + nchar(13) + N'") | replace('\n', "' + nchar(10) + N'") ~ "'" %}
{{ '(' ~ spelled ~ ')' if '\r' in value or '\n' in value else spelled }}
{% endmacro %}

{# A bare number beyond 32 bits is a decimal. #}
{% macro integer_literal(value) %}
{{ d.as_integer(value) if 2 ** 31 <= value | abs < 2 ** 63 else '(' ~ value ~ ')' if value < 0 else value }}
{% endmacro %}

{% macro boolean(value) %}
{{ 1 if value else 0 }}
{% endmacro %}

{# A cast to text keeps 6 digits of a REAL, which may need up to 9. The format En gives n + 1. #}
{% macro shortest(value) %}
case
{% for digits in (6, 7, 8, 9) %}
{% set rounded = d.as_double('format(' ~ d.as_double(value) ~ ", 'E" ~ (digits - 1) ~ "', 'en-US')") %}
            {{ 'else' if loop.last else 'when cast(' ~ rounded ~ ' as real) = ' ~ value ~ ' then' }} {{ rounded }}
{% endfor %}
        end
{% endmacro %}

{% macro is_true(value) %}
{{ value }} = 1
{% endmacro %}

{# Under every collation, comparisons ignore trailing spaces, so a key ends in a bar. #}
{% macro exact(value) %}
({{ value }} + N'|') {{ binary }}
{% endmacro %}

{% macro exact_text(value) %}
{{ d.text(value ~ '|') }}
{% endmacro %}

{% macro spelling(key) %}
left({{ key }}, len({{ key }}) - 1)
{% endmacro %}

{% macro utf8(value) %}
cast(({{ value }}) {{ binary }}_UTF8 as varchar(max))
{% endmacro %}

{# UTF-16 would put emoji before U+E000. #}
{% macro ordered(key) %}
cast({{ d.utf8(d.spelling(key)) }} as varbinary(max))
{% endmacro %}

{% macro mod(value, divisor) %}
({{ '(' ~ value ~ ')' if ' ' in value else value }} % {{ d.number(divisor) }})
{% endmacro %}

{% macro ln(value) %}
log({{ value }})
{% endmacro %}

{% macro count(value) %}
count_big({{ value }})
{% endmacro %}

{% macro concat(parts) %}
{{ parts | join(' + ') }}
{% endmacro %}

{% macro md5_60(value) %}
cast(convert(binary(8), '0' + left(convert(char(32), hashbytes('MD5', {{ d.utf8(value) }}), 2), 15), 2) as bigint)
{% endmacro %}

{# There are no regular expressions, so LIKE narrows down what TRY_CAST accepts. #}
{% macro spells_number(value) %}
{% set unsigned = 'replace(replace(' ~ value ~ ' ' ~ binary ~ ", '-', ''), '+', '')" %}
(try_cast({{ value }} as float) is not null and {{ unsigned }} not like '%[^0-9.eE]%'
            and ({{ unsigned }} like '[0-9]%' or {{ unsigned }} like '.[0-9]%') and {{ unsigned }} not like '0[0-9]%')
{% endmacro %}

{% macro spells_integer(value) %}
({{ d.spells_number(value) }} and try_cast({{ value }} as decimal(19, 0)) is not null
            and {{ value }} not like '+%' and {{ value }} not like '%.' and {{ value }} not like '%.%[^0]%')
{% endmacro %}

{% macro spells_date(value) %}
{{ value }} {{ binary }} like '{{ day }}'
{% endmacro %}

{% macro spells_timestamp(value) %}
({{ d.spells_date(value) }}
            or ({{ value }} {{ binary }} like '{{ day }}[ T][0-9][0-9]:[0-9][0-9]:[0-9][0-9]%'
                and substring({{ value }}, 20, 30) {{ binary }} not like '%[^.0-9]%'))
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as datetime2)
{% endmacro %}

{# STRING_SPLIT cuts at one character, so nchar(1) stands in for the separator. #}
{% macro pieces(separator, cells) %}
select cells.cell, parts.value as piece
from {{ cells }} as cells
cross apply string_split(replace({{ d.spelling('cells.cell') }}, {{ d.text(separator) }}, nchar(1)), nchar(1)) as parts
{% endmacro %}

{% macro utc(value) %}
cast(switchoffset(cast({{ value }} as datetimeoffset), '+00:00') as datetime2(6))
{% endmacro %}

{% macro lower(value) %}
lower(({{ value }}) collate Latin1_General_100_CS_AS_SC) {{ binary }}
{% endmacro %}

{% macro strip(value, characters) %}
trim({{ d.text(characters) }} from ({{ value }}) {{ binary }})
{% endmacro %}

{% macro squeeze(value, characters) %}
{{ sql.derived.squeezed(value, characters) }}
{% endmacro %}

{% macro date_of(days) %}
dateadd(day, cast({{ days }} as int), cast('1970-01-01' as date))
{% endmacro %}

{% macro date_part(part, date) %}
datepart({{ part }}, {{ date }})
{% endmacro %}

{% macro epoch(value, kind) %}
datediff_big(microsecond, cast('1970-01-01' as datetime2), {{ d.utc(value) }})
{% endmacro %}

{% macro iso_date(value) %}
convert(char(10), {{ value }}, 23)
{% endmacro %}

{% macro iso_timestamp(value) %}
convert(char(26), {{ d.utc(value) }}, 121)
{% endmacro %}

{% macro any_rows(rows) %}
order by (select null) {{ d.limit(rows) }}
{% endmacro %}

{% macro limit(rows) %}
offset 0 rows fetch next {{ rows }} rows only
{% endmacro %}

{# A subquery cannot start with WITH, so the CTEs stay in front. In every template, the last one ends in a line that is
   only a bracket, and a blank line parts it from the SELECT. #}
{% macro create_table(table, select) %}
{% set ctes, end, rest = select.rpartition('\n)\n\n') %}
{{ ctes }}{{ end }}select * into {{ table }} from (
{{ rest }}
) as result
{% endmacro %}

{# sp_rename works in the catalog that it is called from, and would take the brackets as part of the new name. #}
{% macro rename(table, new_name, new_table) %}
{% set parts = table.split('].[') %}
exec {{ parts[0] ~ '].' if parts | length == 3 }}sys.sp_rename {{ d.text(table) }}, {{ d.text(new_name[1:-1] | replace(']]', ']')) }}
{% endmacro %}

{% macro catalog(view, namespace) %}
from {{ d.quote(namespace[0]) ~ '.' if namespace | length > 1 }}INFORMATION_SCHEMA.{{ view }}
where TABLE_SCHEMA = {{ d.text(namespace[-1]) if namespace else 'schema_name()' }}
{% endmacro %}

{% macro list_tables(namespace) %}
select TABLE_NAME
{{ d.catalog('TABLES', namespace) }}
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
select
    COLUMN_NAME,
    concat(DATA_TYPE, case when DATA_TYPE in ('decimal', 'numeric') then concat('(', NUMERIC_PRECISION, ',', NUMERIC_SCALE, ')') end)
{{ d.catalog('COLUMNS', namespace) }} and TABLE_NAME = {{ d.text(name) }}
order by ORDINAL_POSITION
{% endmacro %}
