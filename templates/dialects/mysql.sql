{# MySQL 8.0.17 or later. An InnoDB row of more than about 950 doubles does not fit a page. #}
{% set max_columns = 950 %}
{# Sorts look at only the first max_sort_length bytes of a key. #}
{% set settings = [
    'set @sqlenc_length = @@max_sort_length, @sqlenc_buffer = @@sort_buffer_size',
    'set max_sort_length = 16384, sort_buffer_size = 8388608',
] %}
{% set resets = ['set max_sort_length = @sqlenc_length, sort_buffer_size = @sqlenc_buffer'] %}
{% set changes_rows = true %}
{% set advice = {
    'CREATE command denied': 'Name a database in which this user may create tables, with --schema (schema=) for the model '
        ~ 'and in --out for the rows. Or ask an administrator for CREATE, ALTER, DROP, INDEX, INSERT and SELECT on this one.',
    'FUNCTION .*md5 does not exist': 'Hashing, sketches and text ids need MD5, which MySQL has only as a component since 9.6. '
        ~ "Ask an administrator to run: INSTALL COMPONENT 'file://component_classic_hashing'",
} %}

{# A limit keeps a CTE's joins from counting toward the 61 of its reader. #}
{% set fence = 'limit 18446744073709551615' %}

{% set double_type = 'double' %}
{% set float32 = 'float\\b.*' %}
{% set integer_type = 'signed' %}
{% set column_types = {'integer': 'bigint', 'text': 'longtext character set utf8mb4', 'timestamp': 'datetime(6)'} %}
{% set kinds = {'integer': '(tiny|small|medium)?int\\b.*|year.*', 'float': 'decimal\\(\\d+,[1-9].*'} %}
{% set zoned = 'timestamp.*' %}
{# The plain _bin collation ignores trailing spaces. #}
{% set collation = 'utf8mb4_0900_bin' %}

{% macro quote(name) %}
`{{ name | replace('`', '``') }}`
{% endmacro %}

{% macro fold(name) %}
{{ name }}
{% endmacro %}

{# What a backslash means depends on sql_mode, so such text goes as hex. #}
{% macro text(value) %}
{{ "_utf8mb4 x'" ~ value.encode().hex() if '\\' in value else "'" ~ value | replace("'", "''") }}'
{% endmacro %}

{% macro as_text(value) %}
convert({{ value }} using utf8mb4)
{% endmacro %}

{# A FLOAT is printed with six digits, so it is rounded to ever more of them until it reads back the same. #}
{% macro shortest(value) %}
{% set number = d.as_double(value) %}
case
{% for digits in (6, 7, 8, 9) %}
{% set rounded = 'round(' ~ number ~ ', ' ~ (digits - 1) ~ ' - floor(log10(abs(nullif(' ~ number ~ ', 0)))))' %}
            when cast({{ rounded }} as float) = {{ value }} then {{ rounded }}
{% endfor %}
            else {{ number }}
        end
{% endmacro %}

{% macro exact(value) %}
{{ value if value.startswith('convert(') else d.as_text(value) }} collate {{ d.collation }}
{% endmacro %}

{% macro feature(name) %}
{{ d.exact(d.text(name)) }}
{% endmacro %}

{% macro same(left, right, kind) %}
{{ left }} <=> {{ right }}
{% endmacro %}

{% macro concat(parts) %}
concat({{ parts | join(', ') }})
{% endmacro %}

{# A bad XPath is the one error that shows any text. It must be known when its statement starts. #}
{% macro fail(message, table) %}
select {{ message }} into @sqlenc_fault
from {{ table }} as source;
select extractvalue(1, concat('~', @sqlenc_fault)) as stopped
{% endmacro %}

{% macro md5_60(value) %}
cast(conv(substr(md5({{ d.as_text(value) }}), 1, 15), 16, 10) as signed)
{% endmacro %}

{# The collation that knows the most letters. #}
{% set letters = 'utf8mb4_0900_as_cs' %}

{% macro lower(value) %}
lower(({{ value }}) collate {{ d.letters }}) collate {{ d.collation }}
{% endmacro %}

{% macro matches(value, pattern) %}
{{ value }} regexp {{ d.text(pattern) }}
{% endmacro %}

{% macro parse_timestamp(value) %}
cast({{ value }} as datetime(6))
{% endmacro %}

{# A JSON array with an element for each piece numbers them. #}
{% macro pieces(separator, cells) %}
{% set mark = d.text(separator) %}
select cells.cell, substring_index(substring_index(cells.cell, {{ mark }}, parts.place), {{ mark }}, -1) as piece
from {{ cells }} as cells
cross join json_table(
    concat('[0', repeat(',0', (length(cells.cell) - length(replace(cells.cell, {{ mark }}, ''))) div length({{ mark }})), ']'),
    '$[*]' columns (place for ordinality)
) as parts
{% endmacro %}

{# unix_timestamp reads the stored instant, so even the hour that clocks repeat is exact. 0 is the zero date. #}
{% macro in_utc(column) %}
timestampadd(microsecond, nullif(unix_timestamp({{ column }}), 0) * 1000000, {{ d.parse_timestamp("'1970-01-01'") }})
{% endmacro %}

{% macro date_of(days) %}
date_add(date '1970-01-01', interval {{ days }} day)
{% endmacro %}

{% macro epoch(value, kind) %}
timestampdiff(microsecond, '1970-01-01 00:00:00', {{ value }})
{% endmacro %}

{% macro iso_timestamp(value) %}
date_format({{ value }}, '%Y-%m-%d %H:%i:%s.%f')
{% endmacro %}

{% macro rename(table, new_name, new_table) %}
rename table {{ table }} to {{ new_table }}
{% endmacro %}

{% macro exchange(table, other, spare) %}
rename table {{ table }} to {{ spare }}, {{ other }} to {{ table }}, {{ spare }} to {{ other }}
{% endmacro %}

{% macro database(namespace) %}
{{ d.text(namespace | join('.')) if namespace else 'database()' }}
{% endmacro %}

{% macro list_tables(namespace) %}
select table_name
from information_schema.tables
where table_schema = {{ d.database(namespace) }}
{% endmacro %}

{# A MERGE table is a view of others in all but name. #}
{% macro views_named(namespace, name) %}
{{ d.list_tables(namespace) }} and table_name = {{ d.text(name) }} and (engine is null or lower(engine) = 'mrg_myisam')
{% endmacro %}

{% macro view_definition(table, namespace, name) %}
select view_definition
from information_schema.views
where table_schema = {{ d.database(namespace) }} and table_name = {{ d.text(name) }}
{% endmacro %}

{# A role of MariaDB's has no host. The catalog does not escape names, so those that would need it are left out. #}
{% macro grants(namespace, names) %}
select table_name, group_concat(privilege_type), replace(grantee, {{ d.text("@''") }}, ''), is_grantable = 'YES'
from information_schema.table_privileges
where table_schema = {{ d.database(namespace) }} and table_name in ({% for name in names %}{{ d.text(name) }}{{ ', ' if not loop.last }}{% endfor %})
    and grantee regexp {{ d.text("^'[-[:alnum:]_.@ ]+'@'[-[:alnum:]_.:/%]*'$") }}
    and replace(grantee, {{ d.text("'") }}, '') <> current_user()
group by table_name, grantee, is_grantable
{% endmacro %}

{% macro ties(table, namespace, name) %}
select 'untransacted', {{ d.exact('tables.engine') }}
from information_schema.tables as tables
inner join information_schema.engines as engines on engines.engine = tables.engine
where tables.table_schema = {{ d.database(namespace) }} and tables.table_name = {{ d.text(name) }} and engines.transactions <> 'YES'
union all
select 'partitioned', {{ d.exact('partition_name') }}
from information_schema.partitions
where table_schema = {{ d.database(namespace) }} and table_name = {{ d.text(name) }} and partition_name is not null
union all
select 'referenced', {{ d.exact("concat('a foreign key of ', table_name)") }}
from information_schema.referential_constraints
where unique_constraint_schema = {{ d.database(namespace) }} and referenced_table_name = {{ d.text(name) }}
    and table_name <> referenced_table_name
{% endmacro %}

{% macro begin(write) %}
start transaction
{% endmacro %}

{% macro list_columns(table, namespace, name) %}
show columns from {{ table }}
{% endmacro %}

{# BOOLEAN is another name for tinyint(1), which can also hold any number from -128 to 127. #}
{% macro probe(column, type) %}
{% if type == 'tinyint(1)' %}
case when min({{ column }}) < 0 or max({{ column }}) > 1 then 'integer' else 'boolean' end
{% endif %}
{% endmacro %}
