{# Standard SQL: every primitive, and what it must do. A dialect overrides only those that differ.
   Call a sibling as d.name(...), so that its override is used. #}

{# ---- Limits and abilities ---- #}

{% set max_columns = 1000 %}
{% set max_joins = 50 %}
{# How many features one pass over the rows should stack. With 1, each has a plain SELECT of its own. #}
{% set features_per_scan = 1 %}
{# Up to how many features it is faster to group the rows of each apart, than to group a stack of them. #}
{% set counts_apart = 0 %}
{# Does sorting a large stack by feature let a join skip the others? #}
{% set sorts_stacks = false %}
{# Can CREATE, DROP and RENAME be rolled back? Then a whole run is one transaction. #}
{% set transactional = false %}
{# If not, can a DELETE and an INSERT be one transaction? The modes merge and replace need one or the other. #}
{% set changes_rows = false %}
{# Does `replace_view` fail if a view's columns would change? It is then dropped and made again. #}
{% set views_keep_columns = false %}
{# Must each statement be committed on its own, whichever way the connection was set up? #}
{% set autocommit = false %}
{# What becomes a temporary object, which takes no schema: scratch, upload or both. #}
{% set temporary = [] %}
{# A SELECT of whether this user may make them, where some may not. #}
{% set may_make_temporary = '' %}
{# Is it cheaper to work out a row's fold on every read than to store it? #}
{% set recomputes_folds = false %}
{# Is it cheaper to hash each distinct value once and join, than to hash every row? #}
{% set hashes_distinct = false %}
{# Does it have ASOF JOIN, and window frames of a different number of rows for each row? #}
{% set joins_as_of = false %}
{# The isolation level, as SQLAlchemy names it, under which `is_steady` holds, if it needs one. #}
{% set isolation = '' %}
{# Statements that open each run. None may change what a view returns, as the time zone would. #}
{% set settings = [] %}
{# More of them, which only make it faster, and which a script or a dbt model leaves to the database's owner. #}
{% set tuning = [] %}
{# Statements that put back the settings that would outlast the run. #}
{% set resets = [] %}
{# Can one DROP TABLE name several? #}
{% set drops_several = false %}
{# Can a subquery start with WITH? #}
{% set nests_with = true %}
{# Does a join put the table's name into that of a column that another table has too, unless it has an alias? #}
{% set joins_rename = false %}
{# Ends each whole SELECT. #}
{% set query_settings = '' %}
{# Ends a CTE that the engine must not merge into its reader, copying its expressions or adding up their joins. #}
{% set fence = '' %}
{# What to tell the user when an error matches a regular expression, whose groups it may quote. #}
{% set advice = {} %}
{# A regular expression for the error that says there is no such table. #}
{% set no_table = "(?i)(relation|table) \\S+ does(n't| not) exist|unknown table|table_or_view_not_found" %}
{# The same, for a new name that another table has taken. #}
{% set name_taken = '(?i)exist|conflict|duplicate' %}
{# The most rows that one FETCH may ask for, and the most bytes in one statement; 0 where there is no limit. #}
{% set max_fetch = 0 %}
{% set max_statement = 0 %}

{% set double_type = 'double precision' %}
{% set integer_type = 'bigint' %}
{% set text_type = 'varchar' %}
{# The types of uploaded columns, where they differ from those in transfer.sql. #}
{% set column_types = {} %}
{# For any kind, a regular expression for types of it, in lower case, that sqlenc would not otherwise know. #}
{% set kinds = {} %}
{# The types that are 32-bit floats. #}
{% set float32 = 'real|float4|float32' %}
{# The types that are instants, not readings of a clock. #}
{% set zoned = '.* with time zone|timestamp_?l?tz.*|datetimeoffset.*' %}
{# Follows the name, or the columns, of a new table. #}
{% set table_options = '' %}

{# ---- Names and literals: all that users wrote passes through these ---- #}

{% macro quote(name) %}
"{{ name | replace('"', '""') }}"
{% endmacro %}

{# The name that the engine makes of one written without quotes. #}
{% macro fold(name) %}
{{ name | lower }}
{% endmacro %}

{% macro text(value) %}
'{{ value | replace("'", "''") }}'
{% endmacro %}

{% macro number(value) %}
{% set whole = value is integer or (value | abs < 2 ** 53 and value % 1 == 0) %}
{{ d.integer_literal(value | int) if whole else d.double_literal(value | string) }}
{% endmacro %}

{% macro integer_literal(value) %}
{{ '(' ~ value ~ ')' if value < 0 else value }}
{% endmacro %}

{# The exponent makes a fraction a double where it would otherwise be a decimal. #}
{% macro double_literal(digits) %}
{% set digits = digits if 'e' in digits else digits ~ 'e0' %}
{{ '(' ~ digits ~ ')' if digits[0] == '-' else digits }}
{% endmacro %}

{% macro boolean(value) %}
{{ 'true' if value else 'false' }}
{% endmacro %}

{# ---- Casts. Each keeps NULL. ---- #}

{% macro as_double(value) %}
cast({{ value }} as {{ d.double_type }})
{% endmacro %}

{# Given whole numbers only. #}
{% macro as_integer(value) %}
cast({{ value }} as {{ d.integer_type }})
{% endmacro %}

{# Given integers below 2^31 only. Worth a cast where the engine sorts those faster. #}
{% macro as_short(value) %}
{{ value }}
{% endmacro %}

{% macro as_text(value) %}
cast({{ value }} as {{ d.text_type }})
{% endmacro %}

{# A 32-bit float as the double that its shortest decimal spells: 13.99, where a cast gives 13.989999771118164. #}
{% macro shortest(value) %}
{{ d.as_double(d.as_text(value)) }}
{% endmacro %}

{# A double, with NaN as NULL. #}
{% macro without_nan(value) %}
{{ value }}
{% endmacro %}

{# A boolean column as a condition. #}
{% macro is_true(value) %}
{{ value }}
{% endmacro %}

{# ---- Keys ---- #}

{# Text that groups and joins exactly: case, accents and trailing spaces all count. #}
{% macro exact(value) %}
{{ value }}
{% endmacro %}

{# A literal to compare with an exact key. #}
{% macro exact_text(value) %}
{{ d.text(value) }}
{% endmacro %}

{# A feature's name, as a stack holds it. #}
{% macro feature(name) %}
{{ d.exact_text(name) }}
{% endmacro %}

{# A table `features` with a column `feature`. #}
{% macro listed(features) %}
({% for name in features %}{{ ' union all ' if not loop.first }}select {{ d.feature(name) }} as feature{% endfor %}) as features
{% endmacro %}

{# The text that `exact` was given. #}
{% macro spelling(key) %}
{{ key }}
{% endmacro %}

{# Exact text, in code-point order. #}
{% macro ordered(key) %}
{{ key }}
{% endmacro %}

{# A key in PARTITION BY. #}
{% macro partition(key, kind) %}
{{ key }}
{% endmacro %}

{# Equality under which NULL matches NULL, in a form that the engine joins by hash or by index. #}
{% macro same(left, right, kind) %}
{% set filler = '0' if kind in ('integer', 'float') else "''" %}
coalesce({{ left }}, {{ filler }}) = coalesce({{ right }}, {{ filler }})
    and case when {{ left }} is null then 1 else 0 end = case when {{ right }} is null then 1 else 0 end
{% endmacro %}

{# A condition that picks some of a stack's rows, as the planner is to see it. #}
{% macro picks(condition) %}
{{ condition }}
{% endmacro %}

{# ---- Arithmetic. No argument of `greatest` or `least` is NULL. ---- #}

{# Of 64-bit integers, exactly, with the sign of `value`. #}
{% macro mod(value, divisor) %}
mod({{ value }}, {{ divisor }})
{% endmacro %}

{% macro greatest(values) %}
greatest({{ values | join(', ') }})
{% endmacro %}

{% macro least(values) %}
least({{ values | join(', ') }})
{% endmacro %}

{# A whole number next to a double of any size. #}
{% macro rounded(value) %}
floor({{ value }})
{% endmacro %}

{% macro ln(value) %}
ln({{ value }})
{% endmacro %}

{% macro exp(value) %}
exp({{ value }})
{% endmacro %}

{% macro count(value) %}
count({{ value }})
{% endmacro %}

{# The number of distinct values of an integer that is known to lie in a short range. #}
{% macro count_distinct_between(value, lowest, highest) %}
{{ d.count('distinct ' ~ value) }}
{% endmacro %}

{# ---- Text ---- #}

{# NULL if any part is. #}
{% macro concat(parts) %}
{{ parts | join(' || ') }}
{% endmacro %}

{# Without spaces at either end. #}
{% macro trim(value) %}
trim({{ value }})
{% endmacro %}

{% macro trim_trailing(value, character) %}
trim(trailing {{ d.text(character) }} from {{ value }})
{% endmacro %}

{# Every letter in lower case, not only ASCII. The text has neither a capital sigma nor a dotted capital I. #}
{% macro lower(value) %}
lower({{ value }})
{% endmacro %}

{# Replaces every match of a regular expression. #}
{% macro replace_matches(value, pattern, by) %}
regexp_replace({{ value }}, {{ d.text(pattern) }}, {{ d.text(by) }})
{% endmacro %}

{# Without any of the `characters` at either end. #}
{% macro strip(value, characters) %}
{% set run = '[' ~ sql.derived.escaped(characters) ~ ']+' %}
{{ d.replace_matches(value, '^' ~ run ~ '|' ~ run ~ '$', '') }}
{% endmacro %}

{# With one space for each run of the `characters`. #}
{% macro squeeze(value, characters) %}
{{ d.replace_matches(value, '[' ~ sql.derived.escaped(characters) ~ ']+', ' ') }}
{% endmacro %}

{% macro substring(value, start, length) %}
substring({{ value }}, {{ start }}, {{ length }})
{% endmacro %}

{# The first 15 hex digits of the MD5 of UTF-8 text, as an integer. #}
{% macro md5_60(value) %}
{{ refuse('The ' ~ d.name ~ ' dialect has no MD5, which hashing, sketches and text ids need. Name a dialect that has.') }}
{% endmacro %}

{# Does a regular expression, which is anchored at both ends, match? #}
{% macro matches(value, pattern) %}
regexp_like({{ value }}, {{ d.text(pattern) }})
{% endmacro %}

{# Text such as 7 or 7.0, but not 007. #}
{% macro spells_integer(value) %}
{{ d.matches(value, '^-?(0|[1-9][0-9]{0,18})([.]0+)?$') }}
{% endmacro %}

{% macro spells_number(value) %}
{{ d.matches(value, '^[-+]?((0|[1-9][0-9]*)([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]{1,3})?$') }}
{% endmacro %}

{% macro spells_date(value) %}
{{ d.matches(value, '^[0-9]{4}-[0-9]{2}-[0-9]{2}$') }}
{% endmacro %}

{% macro spells_timestamp(value) %}
{{ d.matches(value, '^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?)?$') }}
{% endmacro %}

{% macro parse_integer(value) %}
{{ d.as_integer('cast(' ~ value ~ ' as decimal(19, 0))') }}
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as timestamp)
{% endmacro %}

{# Text that is a time in UTC, for an uploaded column of the type `zoned`. #}
{% macro parse_zoned(value) %}
{{ d.parse_timestamp(value) }}
{% endmacro %}

{# A SELECT of (cell, piece): each non-NULL `cell` of the table `cells`, once for each piece that `separator` cuts it into.
   A cell is an exact key, so it is its `spelling` that is cut. #}
{% macro pieces(separator, cells) %}
{{ refuse('The ' ~ d.name ~ ' dialect cannot split text, which multi_hot and tokens need. Name a dialect that can.') }}
{% endmacro %}

{# ---- Time. A timestamp without a zone is UTC. ---- #}

{# Where a column of a `zoned` type shows the session's clock, and not its zone: the same instant as a time in UTC. #}
{% macro in_utc(column) %}
{% endmacro %}

{# A date or timestamp as whole microseconds since 1970. #}
{% macro epoch(value, kind) %}
{{ refuse('The ' ~ d.name ~ ' dialect cannot measure dates. Give `time` a numeric column, or name a dialect that can.') }}
{% endmacro %}

{# The date that is this many days after 1970-01-01. #}
{% macro date_of(days) %}
(date '1970-01-01' + cast({{ days }} as integer))
{% endmacro %}

{# Its day, month or year. #}
{% macro date_part(part, date) %}
extract({{ part }} from {{ date }})
{% endmacro %}

{# An `epoch` as the clocks of a zone show it. Where this gives nothing, the zone's offsets are written out. #}
{% macro in_zone(epoch, zone) %}
{% endmacro %}

{# 2024-01-31 #}
{% macro iso_date(value) %}
{{ d.as_text(value) }}
{% endmacro %}

{# 2024-01-31 09:30:00.000000 #}
{% macro iso_timestamp(value) %}
{{ refuse('The ' ~ d.name ~ ' dialect cannot use a timestamp as a category. Cast it to text or to a date.') }}
{% endmacro %}

{# ---- Statements ---- #}

{# Follows an ORDER BY. #}
{% macro limit(rows) %}
limit {{ rows }}
{% endmacro %}

{# Ends a SELECT that may give any rows, up to this many. #}
{% macro any_rows(rows) %}
{{ d.limit(rows) }}
{% endmacro %}

{% macro create_table(table, select) %}
create table {{ table }}{{ ' ' ~ d.table_options if d.table_options }} as
{{ select }}
{% endmacro %}

{# An output under its scratch name. It is then renamed to the destination. #}
{% macro create_staged(table, select) %}
{{ d.create_table(table, select) }}
{% endmacro %}

{# What a staged output needs, if anything, in order to last. #}
{% macro keep_staged(table) %}
{% endmacro %}

{# An empty table for an upload. `types` has the SQL type of each column. #}
{% macro define_table(table, types, temporary) %}
create {{ 'temporary ' if temporary }}table {{ table }} (
{% for name, type in types.items() %}
    {{ d.quote(name) }} {{ type }}{{ ',' if not loop.last }}
{% endfor %}
) {{ d.table_options }}
{% endmacro %}

{# The statement that takes CSV from a psycopg connection, if there is one. #}
{% macro copy_from_client(table) %}
{% endmacro %}

{% macro begin(write) %}
begin transaction
{% endmacro %}

{# A SELECT that raises an error which shows `message`, an aggregate of the table's rows, unless that is NULL. #}
{% macro fail(message, table) %}
select {{ d.as_integer(message) }} as stopped
from {{ table }} as source
{% endmacro %}

{% macro create_scratch(table, select) %}
{{ d.create_table(table, select) }}
{% endmacro %}

{% macro create_temporary(table, select) %}
create temporary table {{ table }} as
{{ select }}
{% endmacro %}

{# Only where a missing schema is better made than reported. #}
{% macro create_schema(schema) %}
{% endmacro %}

{% macro drop_table(table) %}
drop table if exists {{ table }}
{% endmacro %}

{% macro drop_view(table) %}
drop view if exists {{ table }}
{% endmacro %}

{# Makes a view, or changes it in one step. Without it, a view is dropped and made again. #}
{% macro replace_view(view, select) %}
create or replace view {{ view }} as
{{ select }}
{% endmacro %}

{# `table` and `new_table` carry their schema; `new_name` does not. #}
{% macro rename(table, new_name, new_table) %}
alter table {{ table }} rename to {{ new_name }}
{% endmacro %}

{# One statement, if there is any, that makes two tables trade names at once. `spare` is a free name. #}
{% macro exchange(table, other, spare) %}
{% endmacro %}

{# Where there is an `exchange` or a transaction: a row for each view of this name, in any schema. #}
{% macro views_named(namespace, name) %}
select table_name
from {{ d.quote(namespace[0]) ~ '.' if namespace | length > 1 }}information_schema.views
where table_name = {{ d.text(name) }}
{% endmacro %}

{# What makes joins to a new table fast, if anything. `keys` are its join columns, with `feature` first if
   it stacks so many features that a join should not read them all. `index` is a free name. #}
{% macro tune(table, keys, index) %}
{% endmacro %}

{# ---- The catalog. Where these give nothing, SQLAlchemy's reflection is used. ---- #}

{# A row for each table and view. `namespace` is (), (schema,) or (catalog, schema). #}
{% macro list_tables(namespace) %}
{% endmacro %}

{# The place, in such a row, of the name. #}
{% set listed_name = 0 %}
{# A regular expression for the error that says there is no such schema, if listing one gives an error. #}
{% set no_schema = '' %}

{# A row for each column, in order, that starts with its name and its type. `table` is quoted; the others are not. #}
{% macro list_columns(table, namespace, name) %}
{% endmacro %}

{# For a type that leaves it open, an aggregate that gives the kind of a column from its values. #}
{% macro probe(column, type) %}
{% endmacro %}

{# ---- What a run reads and holds. Where these give nothing, sqlenc takes the careful way. ---- #}

{# A row if this is a plain table, whose rows stay the same for a whole transaction. Any other source is copied. #}
{% macro is_steady(table, namespace, name) %}
{% endmacro %}

{# A SELECT of the tables read so far that the transaction's snapshot does not cover. #}
{% set rewritten_tables = '' %}
{# A SELECT of the paths of the local files that hold the database. #}
{% set database_files = '' %}
{# Can sqlenc tell which tables a view reads? If not, it tries the view with the destination renamed. #}
{% set traces_views = false %}

{# A row with the text of the view of this name, if there is one. Without it, sqlenc makes no views. #}
{% macro view_definition(table, namespace, name) %}
{% endmacro %}

{# A row for each grant on these tables to someone else: the table's name, the privileges and the grantee as GRANT
   spells them, and whether they may be passed on. #}
{% macro grants(namespace, names) %}
{% endmacro %}

{# A row for each reason not to replace a table or its rows, and the other party: read, view, partitioned, child,
   parent, needed, referenced (by a foreign key) or untransacted. #}
{% macro ties(table, namespace, name) %}
{% endmacro %}

{# A SELECT that holds back other writers of a model or a table until the transaction ends. It gives false if it had to wait. #}
{% macro lock(namespace, name) %}
{% endmacro %}
