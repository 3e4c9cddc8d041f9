{# Data files, in and out. Only DuckDB runs these. A text file is loaded as text, and typed afterwards. #}

{% macro texts(values) %}
[{% for value in values %}{{ 'null' if value is none else d.text(value) }}{{ ', ' if not loop.last }}{% endfor %}]
{% endmacro %}

{% macro text_columns(names) %}
{ {% for name in names %}{{ d.text(name) }}: 'varchar'{{ ', ' if not loop.last }}{% endfor %} }
{% endmacro %}

{# The arguments that every reader of text takes. #}
{% macro named(file) %}
{{ d.text(file.literal) }}, compression = {{ d.text(file.compression) }}, hive_partitioning = false
{% endmacro %}

{% set keeps_order = "select current_setting('preserve_insertion_order')" %}

{# ---- Parquet ---- #}

{# A file's minimum and maximum leave out NaN, from which DuckDB would conclude that it has none. #}
{% macro parquet(files) %}
read_parquet({{ sql.files.texts(files | map(attribute='literal') | list) }}, hive_partitioning = false, can_have_nan = true
    {{- ', union_by_name = true' if files | length > 1 }})
{% endmacro %}

{# The number of rows, the tree of columns, whether DuckDB lacks one of their types, and any Arrow schema. #}
{% macro parquet_footer(file) %}
{% set path = d.text(file.literal) %}
select
    (select num_rows from parquet_file_metadata({{ path }})),
    list((name, coalesce(num_children, 0)) order by column_id),
    bool_or(precision > 38 or logical_type like 'Float16%'),
    (select any_value(value) from parquet_kv_metadata({{ path }}) where key = 'ARROW:schema')
from parquet_schema({{ path }})
{% endmacro %}

{# A value of a column of the type `own` that a float of the type `merged` cannot hold. #}
{% macro rounded(file, name, own, merged) %}
{% set column = d.quote(name) %}
select {{ column }}
from {{ sql.files.parquet([file]) }}
where try_cast(cast(cast({{ column }} as {{ merged }}) as varchar) as {{ own }}) is distinct from {{ column }}
limit 1
{% endmacro %}

{# `offsets` are the rows before each file. A file's own columns can hide the reader's numbering: then `counted`
   numbers the rows on one thread. `folders` has (name, a value for each file, whether they are integers). #}
{% macro numbered_parquet(files, offsets, left_out, folders, position, counted) %}
select
    *{% for name in left_out %}{{ ' exclude (' if loop.first }}{{ d.quote(name) }}{{ ')' if loop.last else ', ' }}{% endfor %},
{% for name, values, whole in folders %}
    {% set value = sql.files.texts(values) ~ '[cast(file_index as bigint) + 1]' %}
    {{ d.as_integer(value) if whole else d.as_text(value) }} as {{ d.quote(name) }},
{% endfor %}
{% if counted %}
    row_number() over () - 1
{%- elif files | length > 1 %}
    file_row_number + {{ offsets }}[cast(file_index as bigint) + 1]
{%- else %}
    file_row_number
{%- endif %} as {{ d.quote(position) }}
from {{ sql.files.parquet(files) }}
{% endmacro %}

{# The same rows, with columns of the table `exact` in place of those in `replaced`, or `added` under other names. #}
{% macro with_exact(select, exact, replaced, added) %}
select
    scanned.*
{%- for name in replaced %}
{{ ' replace (' if loop.first }}exact.{{ d.quote(name) }} as {{ d.quote(name) }}{{ ')' if loop.last else ', ' }}
{%- endfor %}
{% for name, other in added.items() %}, exact.{{ d.quote(name) }} as {{ d.quote(other) }}{% endfor %}

from ({{ select }}) as scanned
positional join {{ exact }} as exact
{% endmacro %}

{# ---- CSV ---- #}

{% macro csv(file, layout, fields) %}
read_csv(
    {{ sql.files.named(file) }}, skip = {{ layout.skip - 1 }}, header = true, auto_detect = false,
    delim = {{ d.text(layout.delimiter) }}, quote = '"', escape = '"', allow_quoted_nulls = false,
    columns = {{ sql.files.text_columns(fields) }}
)
{% endmacro %}

{# ---- JSON Lines ---- #}

{% macro json_options(file) %}
{{ sql.files.named(file) }}, format = '{{ 'auto' if file.extension == 'json' else 'newline_delimited' }}'
{% endmacro %}

{# The keys of all rows, in order of appearance, and whether any of a key's values is a string. #}
{% macro json_keys(file) %}
select name, bool_or(kind = 'VARCHAR') as quoted
from (
    select
        line,
        unnest(json_keys(json)) as name,
        unnest(json_type(json, '$.*')) as kind,
        generate_subscripts(json_keys(json), 1) as place
    from (select row_number() over () as line, json from read_json_objects({{ sql.files.json_options(file) }}))
)
group by name
order by min(line), arg_min(place, line)
{% endmacro %}

{% macro json(file, names) %}
read_json({{ sql.files.json_options(file) }}, records = true, columns = {{ sql.files.text_columns(names) }})
{% endmacro %}

{# ---- The table of text. Its rowid follows the order of the files. ---- #}

{% macro load(table, reader, names, constants) %}
insert into {{ table }}
select
    {% for name in names %}{{ 'source.' ~ d.quote(name) }}{{ ', ' if not loop.last }}{% endfor %}
    {% for value in constants %}, {{ 'null' if value is none else d.text(value) }}{% endfor %}

from {{ reader }} as source
{% endmacro %}

{% macro is_filled(fields) %}
({% for field in fields %}coalesce({{ field }}, '') <> ''{{ ' or ' if not loop.last }}{% endfor %})
{% endmacro %}

{% macro filled_rows(table, fields) %}
select * from {{ table }} where {{ sql.files.is_filled(fields) }}
{% endmacro %}

{# The number of rows, of those with a value, the first rowid, and the first field of the last row. #}
{% macro extent(table, fields) %}
select
    count(*),
    count(*) filter ({{ sql.files.is_filled(fields) }}),
    min(rowid),
    (select {{ fields[0] }} from {{ table }} where rowid = (select max(rowid) from {{ table }}))
from {{ table }}
{% endmacro %}

{% macro typed(table, columns, first, position) %}
select
{% for name, value in columns %}
    {{ value }} as {{ d.quote(name) }},
{% endfor %}
    rowid - {{ first }} as {{ d.quote(position) }}
from {{ table }}
{% endmacro %}

{# ---- Writing ---- #}

{# Building a dictionary that then outgrows its limit is a third of the time of writing encoded columns. #}
{% macro write(select, path, file) %}
copy (
{{ select }}
) to {{ d.text(path) }} (
{% if file.format == 'parquet' %}
    format parquet, write_bloom_filter false, dictionary_size_limit 2048
{% elif file.format == 'json' %}
    format json, compression {{ d.text(file.compression) }}{{ ', array true' if file.extension == 'json' }}
{% else %}
    format csv, header true, compression {{ d.text(file.compression) }}, delimiter {{ d.text(file.delimiter) }}
{% endif %}
)
{% endmacro %}
