{# Columns that a spec derives from others. #}

{# A table with more `columns`, or with only the rows that meet a condition. #}
{% macro added(table, columns, where=none) %}
select
    source.*{{ ',' if columns }}
{% for name, value in columns.items() %}
    {{ value }} as {{ d.quote(name) }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as source
{{ sql.select.where(where and sql.derived.as_written(where)) }}
{% endmacro %}

{# A comment at its end must not hide the bracket. #}
{% macro as_written(text) %}
({{ text }}{{ '\n' if '--' in text or '#' in text }})
{% endmacro %}

{% macro no_rows(select) %}
select * from {{ sql.select.subquery(select) }} as source where 1 = 0
{% endmacro %}

{# A NULL that a user's SQL can take for a value of this kind. #}
{% macro nothing(kind) %}
{{ sql.stacks.no_key(kind) if kind in ('text', 'integer', 'float') else 'cast(null as ' ~ kind ~ ')' }}
{% endmacro %}

{# Several keys as one text. A ! marks a | that is part of a value. #}
{% macro joined(keys, kinds) %}
{% set parts = [] %}
{% for key in keys %}
{% set escaped = 'replace(replace(' ~ d.spelling(key) ~ ", '!', '!!'), '|', '!|')" %}
{% set _ = parts.extend([d.text('|'), d.as_text(d.as_integer(key)) if kinds[loop.index0] in ('integer', 'float') else escaped]) %}
{% endfor %}
{{ d.exact(d.as_text(d.concat(parts[1:]))) }}
{% endmacro %}

{# ---- clean ---- #}

{% set white_space = '\t \xa0\n\r' %}

{# Engines disagree on two capitals, whose lower case depends on the language or on the next letter. #}
{% macro cleaned(key, steps) %}
{% set text = namespace(sql=d.spelling(key)) %}
{% if 'trim' in steps %}
{% set text.sql = d.strip(text.sql, white_space) %}
{% endif %}
{% if 'spaces' in steps %}
{% set text.sql = d.squeeze(text.sql, white_space) %}
{% endif %}
{% if 'lower' in steps %}
{% set text.sql = d.lower('replace(replace(' ~ text.sql ~ ', ' ~ d.text('İ') ~ ", 'i'), " ~ d.text('Σ') ~ ', ' ~ d.text('σ') ~ ')') %}
{% endif %}
{{ text.sql }}
{% endmacro %}

{# Characters, as a regular expression spells them. #}
{% macro escaped(characters) %}
{{ characters | replace('\t', '\\t') | replace('\n', '\\n') | replace('\r', '\\r') }}
{% endmacro %}

{# Without regular expressions: each space gets a mark, and one that follows a mark is dropped. #}
{% macro squeezed(value, characters) %}
{% set text = namespace(sql=value) %}
{% for each in characters if each != ' ' %}
{% set text.sql = 'replace(' ~ text.sql ~ ', ' ~ d.text(each) ~ ", ' ')" %}
{% endfor %}
{% set mark = '\ufdd0' %}
replace(replace(replace({{ text.sql }}, ' ', {{ d.text(' ' ~ mark) }}), {{ d.text(mark ~ ' ') }}, ''), {{ d.text(mark) }}, '')
{% endmacro %}

{# ---- part ---- #}

{# Microseconds since 1970; NULL for what is not a time, which the survey then refuses. #}
{% macro epoch(value, kind) %}
{% if kind == 'text' %}
case when {{ d.spells_timestamp(d.as_text(value)) }} then {{ sql.values.time(value, kind, 'timestamp') }} end
{% else %}
{{ d.epoch(value, kind) if kind in ('date', 'timestamp') else d.as_integer('null') }}
{% endif %}
{% endmacro %}

{# A zone's offset. `offsets` are (the epoch from which it holds, the offset). #}
{% macro offset(epoch, offsets) %}
case
{% for start, offset in offsets | reverse %}
        when {{ epoch }} {{ 'is not null' if loop.last else '>= ' ~ d.number(start) }} then {{ d.number(offset) }}
{% endfor %}
    end
{% endmacro %}

{% macro whole(epoch, unit) %}
{{ d.as_integer('floor(' ~ d.as_double(epoch) ~ ' / ' ~ d.number(unit) ~ ')') }}
{% endmacro %}

{# 1970-01-01 was a Thursday. #}
{% macro part(epoch, part) %}
{% set days = sql.derived.whole(epoch, 86400000000) %}
{% if part == 'hour' %}
{{ d.as_integer(d.mod(d.mod(sql.derived.whole(epoch, 3600000000), 24) ~ ' + 24', 24)) }}
{% elif part == 'weekday' %}
{{ d.as_integer(d.mod(d.mod(days, 7) ~ ' + 10', 7) ~ ' + 1') }}
{% else %}
{{ d.date_of(days) if part == 'date' else d.as_integer(d.date_part(part, d.date_of(days))) }}
{% endif %}
{% endmacro %}

{# ---- bins ---- #}

{# `names` are those of the bins, and then of the `special` values. A bin includes its lower edge. #}
{% macro binned(number, edges, special, names) %}
case
{% for value in special %}
        when {{ number }} = {{ d.number(value) }} then {{ d.text(names[edges | length + loop.index]) }}
{% endfor %}
{% for edge in edges %}
        when {{ number }} < {{ d.number(edge) }} then {{ d.text(names[loop.index0]) }}
{% endfor %}
        when {{ number }} is not null then {{ d.text(names[edges | length]) }}
    end
{% endmacro %}

{# The lowest value of each of `bins` equal shares of the rows. Tied rows stay together, in the share that holds their
   middle. #}
{% macro edges(table, number, weight, bins, special) %}
select min(ranked.found) as edge
from (
    select
        counted.found,
        floor({{ bins }} * (
            sum(counted.row_count) over (order by counted.found rows between unbounded preceding and current row)
                - counted.row_count / 2
        ) / sum(counted.row_count) over ()) as bin
    from (
        select numbers.found, {{ d.as_double('sum(numbers.copies)') }} as row_count
        from (select {{ number }} as found, {{ weight or 1 }} as copies from {{ table }} as source) as numbers
        where abs(numbers.found) < {{ d.number(1e300) }} and numbers.copies > 0{{ ' and ' ~ sql.survey.outside('numbers.found', special) if special }}
        group by numbers.found
    ) as counted
) as ranked
group by ranked.bin
{% endmacro %}
