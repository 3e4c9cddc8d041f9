{# SQLite has no MD5 and no regular expressions: sqlenc registers md5_60 and regexp on its connections. #}
{% set max_columns = 2000 %}
{% set transactional = true %}
{% set temporary = ['upload'] %}
{% set may_make_temporary = 'select not query_only from pragma_query_only' %}
{# Otherwise views would follow a renamed table, and no table could take the name that a view is waiting for. #}
{% set settings = ['pragma legacy_alter_table = on'] %}
{% set resets = ['pragma legacy_alter_table = off'] %}
{# A limit keeps a CTE's joins from counting toward the 64 of its reader. #}
{% set fence = 'limit -1 offset 0' %}

{% set double_type = 'real' %}
{% set integer_type = 'integer' %}
{% set text_type = 'text' %}
{% set float32 = '' %}
{# Every type with int in its name holds 64-bit integers. #}
{% set kinds = {'integer': '.*int.*'} %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{# Some releases read the shortest digits of a double, such as those of a bin's edge, as its neighbour. #}
{% macro double_literal(digits) %}
{% set all = '%.17g' | format(digits | float) %}
{% set all = all if 'e' in all else all ~ 'e0' %}
{{ '(' ~ all ~ ')' if all[0] == '-' else all }}
{% endmacro %}

{% macro exact(value) %}
{{ value }} collate binary
{% endmacro %}

{% macro same(left, right, kind) %}
{{ left }} is {{ right }}
{% endmacro %}

{# mod() works in floating point. #}
{% macro mod(value, divisor) %}
{{ '(' ~ value ~ ')' if ' ' in value else value }} % {{ divisor }}
{% endmacro %}

{% macro greatest(values) %}
max({{ values | join(', ') }})
{% endmacro %}

{% macro least(values) %}
min({{ values | join(', ') }})
{% endmacro %}

{% macro trim_trailing(value, character) %}
rtrim({{ value }}, {{ d.text(character) }})
{% endmacro %}

{# lower() knows only ASCII, so other text is looked up letter by letter. #}
{% macro lower(value) %}
{% set capitals, small = letter_cases() %}
case when length({{ value }}) = length(cast({{ value }} as blob)) then lower({{ value }}) else (
        with recursive letters (rest, done) as (
            select {{ value }}, ''
            union all
            select substr(rest, 2), done || coalesce(
                nullif(substr('{{ small }}', instr('{{ capitals }}', substr(rest, 1, 1)), 1), ''), substr(rest, 1, 1)
            )
            from letters where rest <> ''
        )
        select done from letters where rest = ''
    ) end
{% endmacro %}

{% macro strip(value, characters) %}
trim({{ value }}, char({{ characters | map('code_point') | join(', ') }}))
{% endmacro %}

{% macro squeeze(value, characters) %}
{{ sql.derived.squeezed(value, characters) }}
{% endmacro %}

{% macro fail(message, table) %}
select json_extract('{}', {{ message }}) as stopped
from {{ table }} as source
{% endmacro %}

{% macro md5_60(value) %}
md5_60({{ value }})
{% endmacro %}

{% macro matches(value, pattern) %}
{{ value }} regexp {{ d.text(pattern) }}
{% endmacro %}

{% macro parse_integer(value) %}
cast({{ value }} as integer)
{% endmacro %}

{# Dates are ISO text here. #}
{% macro parse_timestamp(value) %}
{{ value }}
{% endmacro %}

{# JSON does the splitting: a,b becomes ["a","b"]. char(1) stands in for the separator while the cell is quoted. #}
{% macro pieces(separator, cells) %}
select cells.cell, parts.value as piece
from {{ cells }} as cells
cross join json_each(
    '[' || replace(json_quote(replace(cells.cell, {{ d.text(separator) }}, char(1))), '\u0001', '","') || ']'
) as parts
{% endmacro %}

{# strftime rounds to milliseconds, so the fraction of a second is read from the text. #}
{% macro fraction(value) %}
cast(round(cast(case when substr({{ value }}, 20, 1) = '.' then substr({{ value }}, 20, 7) else 0 end as real) * 1000000) as integer)
{% endmacro %}

{% macro to_the_second(value) %}
substr({{ value }}, 1, 19) || ltrim(substr({{ value }}, 20), '.0123456789')
{% endmacro %}

{% macro epoch(value, kind) %}
(strftime('%s', {{ d.to_the_second(value) }}) * 1000000 + {{ d.fraction(value) }})
{% endmacro %}

{% macro date_of(days) %}
date({{ days }} * 86400, 'unixepoch')
{% endmacro %}

{% macro date_part(part, date) %}
strftime('%{{ {'day': 'd', 'month': 'm', 'year': 'Y'}[part] }}', {{ date }})
{% endmacro %}

{% macro iso_date(value) %}
date({{ value }})
{% endmacro %}

{% macro iso_timestamp(value) %}
datetime({{ d.to_the_second(value) }}) || printf('.%06d', {{ d.fraction(value) }})
{% endmacro %}

{# The schema goes with the index's name, and not with the table's. #}
{% macro tune(table, keys, index) %}
{% if 'feature' in keys %}
{% set schema, dot, name = table.rpartition('"."') %}
create index {{ schema ~ '".' if dot }}{{ d.quote(index) }} on {{ '"' if dot }}{{ name }} ({{ keys | join(', ') }})
{% endif %}
{% endmacro %}

{# A writer takes its lock at once: two that had both begun by reading would each wait for the other. #}
{% macro begin(write) %}
begin{{ ' immediate' if write }}
{% endmacro %}

{% macro catalog(namespace) %}
{{ d.quote(namespace | join('.')) ~ '.' if namespace }}sqlite_master
{% endmacro %}

{% macro list_tables(namespace) %}
select name
from {{ d.catalog(namespace) }}
where type in ('table', 'view')
{% endmacro %}

{# Views and virtual tables have no pages of their own. #}
{% macro views_named(namespace, name) %}
select name from {{ d.catalog(namespace) }} where name = {{ d.text(name) }} and rootpage = 0
{% endmacro %}

{% macro is_steady(table, namespace, name) %}
select 1 from {{ d.catalog(namespace) }} where name = {{ d.text(name) }} and rootpage > 0
{% endmacro %}

{% macro replace_view(view, select) %}
{% endmacro %}

{% macro view_definition(table, namespace, name) %}
select sql from {{ d.catalog(namespace) }} where name = {{ d.text(name) }} and type = 'view'
{% endmacro %}

{% macro ties(table, namespace, name) %}
select 'view', name from {{ d.catalog(namespace) }} where name = {{ d.text(name) }} and type = 'view'
union all
select 'referenced', 'a foreign key of ' || tables.name
from {{ d.catalog(namespace) }} as tables, pragma_foreign_key_list(tables.name, {{ d.text(namespace | join('.') or 'main') }}) as foreign_keys
where tables.rootpage > 0 and tables.name <> {{ d.text(name) }} and foreign_keys."table" = {{ d.text(name) }} collate nocase
{% endmacro %}

{% set database_files %}
select databases.file || endings.column1
from pragma_database_list as databases, (values (''), ('-wal'), ('-shm'), ('-journal')) as endings
where databases.file <> ''
{% endset %}

{% set no_schema = 'no such table' %}

{% macro list_columns(table, namespace, name) %}
select name, type
from pragma_table_xinfo({{ d.text(name) }}{{ ', ' ~ d.text(namespace | join('.')) if namespace }})
where hidden <> 1
order by cid
{% endmacro %}

{# A declared type is only a hint here: any column can hold any value, and one that an expression made has no type. #}
{% macro probe(column, type) %}
{% set stored = 'typeof(' ~ column ~ ')' %}
{% set timed = 'date' in type or 'timestamp' in type %}
{% if not ('char' in type or 'text' in type or 'clob' in type) %}
case
{% if timed %}
        when not coalesce(max({{ column }} is not null and ({{ stored }} <> 'text' or not {{ column }} glob '????-??-??*' or date({{ column }}) is null)), 0)
            then '{{ 'date' if type == 'date' else 'timestamp' }}'
{% elif 'bool' in type %}
        when not coalesce(max({{ column }} not in (0, 1)), 0) then 'boolean'
{% endif %}
        when max({{ stored }} in ('text', 'blob')) then 'text'
        when max({{ stored }} = 'real'){{ ' or count(' ~ column ~ ') = 0' if 'int' not in type }} then 'float'
        else 'integer'
    end
{% endif %}
{% endmacro %}
