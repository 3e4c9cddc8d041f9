{# A scorer: a SQLite database with a statement that encodes one row. #}

{# ---- The statement ---- #}

{% macro request(columns, position) %}
select {% for name in columns %}? as {{ d.quote(name) }}{{ ', ' if not loop.last }}{% endfor %}{{ ', 0 as ' ~ d.quote(position) if position }}
{% endmacro %}

{# True, unless a condition of `faults` holds. Then it raises an error that shows the message, as a bad JSON path. #}
{% macro passes(faults) %}
json_extract('{}', case
{% for condition, message in faults %}
    when {{ condition }} then {{ d.text(message) }}
{% endfor %}
end) is null
{% endmacro %}

{# SQLite's text functions stop at the first of these, and splitting and cleaning use the others as marks. #}
{% macro has_marks(text) %}
(instr(cast({{ text }} as blob), x'00') or instr({{ text }}, char(1)) or instr({{ text }}, char(64976)))
{% endmacro %}

{% macro statement(request, faults, body, columns) %}
with request as (
{% if faults %}
select * from (
{{ request }}
) as source
where {{ sql.serving.passes(faults) }}
{% else %}
{{ request }}
{% endif %}
{{ d.fence }}
)

select {% for name in columns or () %}{{ d.quote(name) }}{{ ', ' if not loop.last }}{% else %}*{% endfor %} from (
{{ body }}
)
{% endmacro %}

{# A double stays one, so that no division becomes an integer's. #}
{% macro constant(value) %}
{{ 'null' if value is none else d.integer_literal(value) if value is integer else d.double_literal(value | string) }}
{% endmacro %}

{# A stored value, which may be NULL; or the `default`, if no row was `found`. #}
{% macro stored_or(value, found, default) %}
coalesce({{ value }}, case when {{ found }} is null then {{ default }} end)
{% endmacro %}

{# `keys` and `order` have the request's value for each of their columns. #}
{% macro last_step(steps, keys, order) %}
(
        select steps.rowid from {{ steps }} as steps
        where {% for name, value in keys.items() %}steps.{{ name }} is {{ value }} and {% endfor %}(steps.{{ order | join(', steps.') }}) < ({{ order.values() | join(', ') }})
        order by steps.{{ order | join(' desc, steps.') }} desc
        limit 1
    )
{% endmacro %}

{# ---- Its tables ---- #}

{% macro kept(name) %}
main.{{ name }}
{% endmacro %}

{# An index serves a comparison only if its column has the type of the key. #}
{% macro key_type(kind) %}
{{ {'integer': d.integer_type, 'float': d.double_type}.get(kind, d.text_type) }}
{% endmacro %}

{% macro define(table, types, primary=()) %}
create table {{ table }} ({% for name, type in types.items() %}{{ d.quote(name) }}{{ ' ' ~ type if type }}{{ ', ' if not loop.last }}{% endfor %}
{{ ', primary key (' ~ primary | join(', ') ~ ')) without rowid' if primary else ')' }}
{% endmacro %}

{% macro insert(table, width, select=none) %}
insert into {{ table }} {{ select or 'values (' ~ (['?'] * width) | join(', ') ~ ')' }}
{% endmacro %}

{# Formulas on one row, whose `columns` are parameters. #}
{% macro evaluate(formulas, columns) %}
select {{ formulas | join(', ') }} from ({{ sql.serving.request(columns, none) }}) as source
{% endmacro %}

{% macro index(name, index, keys) %}
create index {{ sql.serving.kept(index) }} on {{ name }} ({{ keys | join(', ') }})
{% endmacro %}

{# The comments stay in the file, for whoever opens it. #}
{% macro manifest(application, format, fields) %}
pragma application_id = {{ application }};
pragma user_version = {{ format }};

create table scorer (
    model text,
    generation integer,
    fitted_at text, -- UTC
    layout text, -- dense: the statement gives one row. sparse: it gives a row for each bucket that is filled
    statement text, -- prepare it once, and bind the parameters in order for each request
    functions text -- those that it needs registered, if any:
    -- md5_60(text), for hashing: the first 15 hex digits of the MD5 of UTF-8 text, as an integer
    -- regexp(pattern, text), for numbers or times that are read from derived text: whether all of the text matches
);

create table parameters (
    position integer primary key,
    name text,
    type text, -- text, integer or float; boolean, as 1 or 0; date, as 2024-01-31;
    -- timestamp, in UTC, as 2024-01-31 09:30:00.000000; or any, as 1. Bind NULL for a missing value, and for NaN
    required integer, -- 0 if a request may leave it out, which is NULL
    -- How sqlenc spells values of other types for it. It refuses those for which this is NULL.
    {{ fields[3:] | join(' text,\n    ') }} text
);

create table outputs (position integer primary key, name text, type text, description text);

create table refusals (
    number integer primary key, -- the statement fails with "sqlenc refusal <number>" in its error
    keys text, -- the names of the parameters that it is about, one a line
    message text
);
{% endmacro %}

{# ---- What fills them, which DuckDB works out ---- #}

{# One feature's part of a stack. The columns of `steps` are those just after a step. #}
{% macro picked(stack, columns, steps, group, variant) %}
{% set conditions = ['feature = ' ~ d.text(group.name) if group, 'variant = ' ~ d.text(variant) if variant] %}
select {{ columns | join(', ') }}{% for name in steps %}, after_{{ name }} as {{ name }}{% endfor %}

from {{ stack }}
{{ sql.select.where(conditions | select | join(' and ')) }}
{% endmacro %}

{# The order of the keys says nothing of that of the training rows. #}
{% macro in_order(select, keys) %}
select * from ({{ select }}) order by {{ keys | join(', ') }}
{% endmacro %}

{% macro sums_after(changes, terms) %}
select
    changes.feature, changes.moment,
{% for term in terms %}
    sum(changes.{{ term }}) over (partition by changes.feature order by changes.moment) as after_{{ term }}{{ ',' if not loop.last }}
{% endfor %}
from {{ changes | aliased('changes') }}
{% endmacro %}

{% macro no_rows(table) %}
select * from {{ table }} as source where 1 = 0
{% endmacro %}

{# The steps that a request later than `after` can meet. #}
{% macro in_force(select, keys, order, after) %}
select * from ({{ select }})
qualify coalesce(
    lead(moment) over (
        {{ 'partition by ' ~ keys | join(', ', attribute='column') if keys }} order by {{ order | join(', ', attribute='column') }}
    ) > {{ d.number(after) }},
    true
)
{% endmacro %}

{# The fields of a request.Spellings, for one key of a feature. #}
{% macro spellings(stats, feature, key) %}
{% set text = d.as_text(key.column if key.kind == 'text' else 'null') %}
select
    count({{ key.column }}) as values,
{% for word in ('true', 'false') %}
    max(case when lower({{ text }}) = '{{ word }}' then {{ text }} end) as "{{ word }}",
{% endfor %}
    bool_or({{ text }} in ('0', '1', '0.0', '1.0')) as has_bits,
    bool_or({{ d.matches(text, '^-?(0|[1-9][0-9]*)$') }}) as has_numbers,
    bool_or({{ d.matches(text, '^ *-?[0-9]+([.]0*)? *$') }} and not {{ d.matches(text, '^-?(0|[1-9][0-9]*)$') }}) as has_odd_numbers,
    bool_or({{ text }} like '%.0') as has_padding,
    bool_or({{ d.matches(text, '^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T]00:00:00') }}) as has_odd_dates
from {{ stats }}
where feature = {{ d.text(feature) }}
{% endmacro %}
