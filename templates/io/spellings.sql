{# Parsers for the values of a text file. Only DuckDB runs these.
   `parser` is a spellings.Parser. `fits` is true where it can read a value, and `read` gives the value. #}

{% set missing = ('NA', 'N/A', 'n/a', '#N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '<NA>', '\\N') %}

{% set digits = '(0|[1-9][0-9]*)' %}
{% set day = '[0-9]{4}-[0-9]{2}-[0-9]{2}' %}
{% set clock = '[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,6}0*)?)?' %}
{% set offset = ' ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?)' %}
{% set patterns = {
    'whole': '(0|-?[1-9][0-9]{0,14})[.]0',
    'whole_or_integer': '(0|-?[1-9][0-9]{0,14})([.]0)?',
    'padded': '-?(' ~ digits ~ '([.][0-9]+)?([eE][-+][0-9]+)?|[0-9][.][0-9]+[eE][0-9]+|[.][0-9]+)|NaN|-?(inf|Inf|Infinity)',
    'number': '[-+]?(' ~ digits ~ '([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]+)?|(?i:nan|[-+]?inf(inity)?)',
    'date': day,
    'timestamp': day ~ '(' ~ clock ~ ')?',
    'utc': day ~ clock ~ '(Z|[+]00:?00|[+]00)',
    'zoned': day ~ '(' ~ clock ~ '(' ~ offset ~ ')?)?',
    'nanoseconds': day ~ '([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?(' ~ offset ~ ')?)?',
    'grouped': '-?(0|[1-9][0-9]{0,2})([, \u00a0\u202f][0-9]{3})*([.][0-9]+)?',
    'commas': '-?(' ~ digits ~ '|[1-9][0-9]{0,2}([. \u00a0\u202f][0-9]{3})+)(,[0-9]+)?',
    'dates': '([0-9]{1,2}[-/. ]([0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{4}|[0-9]{4}/[0-9]{1,2}/[0-9]{1,2})( [0-9:]+( ?[AP]M)?)?',
} %}

{% macro without(value, text) %}
nullif({{ value }}, {{ d.text(text) }})
{% endmacro %}

{# The decimal mark and the point change places, so that 1.234 is no number where the mark is a comma. #}
{% macro pointed(value, decimal) %}
{{ value if decimal == '.' else 'translate(' ~ value ~ ', ' ~ d.text(decimal ~ '.') ~ ', ' ~ d.text('.' ~ decimal) ~ ')' }}
{% endmacro %}

{# A value as it is tested and read. Only text can be empty. #}
{% macro prepared(value, parser) %}
{% set value = sql.spellings.pointed(value, parser.decimal) %}
{% set value = 'trim(' ~ value ~ ')' if parser.name == 'number' else value %}
{% if parser.allows_na %}
case when not {{ sql.values.among(value, ('',) + missing) }} then {{ value }} end
{% else %}
nullif({{ value }}, '')
{% endif %}
{% endmacro %}

{# The shortest spelling of a double gives this text, or would without its `.0`. #}
{% macro spells_back(value) %}
cast(try_cast({{ value }} as double) as varchar) in ({{ value }}, {{ value }} || '.0')
{% endmacro %}

{% macro fits(value, parser) %}
{% set read, value = sql.spellings.read(value, parser), sql.spellings.prepared(value, parser) %}
{% if parser.name == 'integer' %}
cast({{ read }} as varchar) = {{ value }}
{% elif parser.name == 'float' %}
{{ sql.spellings.spells_back(value) }}{{ " and " ~ value ~ " not in ('-0', 'nan')" if parser.exact }}
{% elif parser.name == 'boolean' %}
{{ sql.values.among(value, parser.forms) }}
{% elif parser.name in ('day', 'moment') %}
year({{ read }}) >= 1000
{% elif parser.name == 'empty' %}
false
{% else %}
regexp_full_match({{ value }}, {{ d.text(patterns[parser.name]) }})
    {% if parser.name == 'padded' %}
    {# A double holds any 15 digits, unless their exponent is beyond it. #}
    and (length(trim(regexp_replace({{ value }}, '[eE].*|[^0-9]', '', 'g'), '0')) <= 15
            and not regexp_matches({{ value }}, '[eE][-+]?0*[1-9][0-9]{2}|^-?[0-9]{16}')
        or {{ sql.spellings.spells_back(value) }})
    {% elif parser.name in ('date', 'timestamp', 'utc', 'zoned', 'nanoseconds') %}
    and {{ read }} is not null
    {% endif %}
{% endif %}
{% endmacro %}

{% macro read(value, parser) %}
{% set value = sql.spellings.prepared(value, parser) %}
{% if parser.name in ('whole', 'whole_or_integer') %}
try_cast(try_cast({{ value }} as double) as bigint)
{% elif parser.name in ('day', 'moment') %}
cast(try_strptime({{ value }}, {{ sql.files.texts(parser.forms) }}) as {{ 'date' if parser.name == 'day' else 'timestamptz' if '%z' in parser.forms[0] | lower else 'timestamp' }})
{% elif parser.name == 'utc' %}
make_timestamptz(epoch_us(try_cast({{ value }} as timestamp)))
{% elif parser.name in ('zoned', 'nanoseconds') %}
{# Seconds and a zone are filled in, so that the zone of the machine has no say. #}
try_cast(regexp_replace(regexp_replace(regexp_replace(regexp_replace({{ value }}, ' ([-+Z])', '\1'),
    '^(.{10})$', '\1 00:00'), '^(.{16})([^:]|$)', '\1:00\2'), '^(.{19}[.0-9]*)$', '\1Z') as timestamptz)
{% else %}
try_cast({{ value }} as {{ parser.name if parser.name in ('boolean', 'date', 'timestamp') else 'bigint' if parser.name == 'integer' else 'double' }})
{% endif %}
{% endmacro %}

{% macro try_format(form) %}
select try_strptime('', {{ d.text(form) }}) is null
{% endmacro %}

{% macro misfit(value, parser) %}
{{ sql.spellings.prepared(value, parser) }} is not null and not coalesce({{ sql.spellings.fits(value, parser) }}, false)
{% endmacro %}

{# Can this parser read a whole column? Not if two spellings, such as 1.10 and 1.1, would become one value. #}
{% macro holds(value, parser) %}
{% set prepared = sql.spellings.prepared(value, parser) %}
not coalesce(bool_or({{ sql.spellings.misfit(value, parser) }}), false)
{% if parser.name == 'padded' %}
    and count(distinct {{ prepared }}) = count(distinct {{ sql.spellings.read(value, parser) }})
{% endif %}
{% if parser.exact %}
    and not (coalesce(bool_or({{ value }} = ''), false) and count({{ value }}) < count(*))
{% endif %}
{% endmacro %}

{# Which of the parsers fit each field, in the first `rows` rows or in all. Each distinct value is tested once. #}
{% macro trial(table, fields, value, parsers, rows) %}
select field{% for parser in parsers %}, {{ sql.spellings.holds(value, parser) }}{% endfor %}

from (
    select distinct field, cell
    from (select {{ fields | join(', ') }} from {{ table }} {{ d.limit(rows) if rows }})
    unpivot include nulls (cell for field in ({{ fields | join(', ') }}))
)
group by field
{% endmacro %}

{# The first value that a parser cannot read, and its rowid. #}
{% macro example(table, value, parser) %}
select {{ value }}, rowid
from {{ table }}
where {{ sql.spellings.misfit(value, parser) }}
order by rowid
limit 1
{% endmacro %}
