{# Stacks of measures by feature and keys. A measure merges by its own aggregate, and counts by adding up. #}

{# NULL, in a key column that a feature has no key for. #}
{% macro no_key(kind) %}
{{ d.as_integer('null') if kind == 'integer' else d.as_double('null') if kind == 'float' else d.exact(d.as_text('null')) }}
{% endmacro %}

{# The rows, once for each of `features`, which give the SQL for their key columns. #}
{% macro scan(rows, features, keys, shared) %}
{% if features | length == 1 %}
{% set name, own = features | dictsort | first %}
select {{ d.feature(name) }} as feature
{%- for key in keys %}, {{ own.get(key.column) or sql.stacks.no_key(key.kind) }} as {{ key.column }}{% endfor %}
{% else %}
select
    {{ sql.select.own('features', 'feature') }}
{%- for key in keys %},
{% set owners = features.items() | selectattr('1.' ~ key.column, 'defined') | list %}
    {{ 'case features.feature' if owners else sql.stacks.no_key(key.kind) }}
{%- for name, own in owners %}

        when {{ d.exact_text(name) }} then {{ sql.stacks.of_source(own[key.column]) }}{{ '\n    end' if loop.last }}
{%- endfor %} as {{ key.column }}
{%- endfor %}
{% endif %}
{%- for name, value in shared.items() %},{{ '\n    ' if features | length > 1 else ' ' }}{{ sql.stacks.of_source(value) if features | length > 1 else value }}{{ ' as ' ~ name if value != name or (features | length > 1 and d.joins_rename) }}{% endfor %}

from {{ rows }}{{ ' as source' if features | length > 1 }}
{% if features | length > 1 %}
cross join {{ d.listed(features | map('string') | list) }}
{% endif %}
{% endmacro %}

{% macro of_source(value) %}
{{ 'source.' if (value | string).isidentifier() }}{{ value }}
{% endmacro %}

{% macro among(table, features) %}
{{ d.picks(sql.values.among(table ~ '.feature', features)) }}
{% endmacro %}

{% macro part(stack, features, variant=none) %}
select * from {{ stack }} as stack
where {{ sql.stacks.among('stack', features) }}{{ ' and stack.variant = ' ~ d.exact_text(variant) if variant }}
{% endmacro %}

{# One of several stacks that become one table, with NULL in the columns that are not `held`, under any name. #}
{% macro padded(stack, feature, variant, keys, columns, held) %}
select
    {{ d.feature(feature) ~ ' as feature' if feature else 'stack.feature' }}{{ ',\n    ' ~ d.exact_text(variant) ~ ' as variant' if variant }},
{% for key in keys %}
    {{ 'stack.' ~ held[key.column] if key.column in held else sql.stacks.no_key(key.kind) }}{{ ' as ' ~ key.column if held.get(key.column) != key.column }},
{% endfor %}
{% for name in columns %}
    {{ 'stack.' ~ name if name in held else d.as_double('null') ~ ' as ' ~ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ stack }} as stack
{% endmacro %}

{% macro of_all_rows(stack, keys, columns) %}
select {{ sql.select.keys('stack', keys) }}, stack.{{ columns | join(', stack.') }}
from {{ stack }} as stack
where stack.fold is null
{% endmacro %}

{# One row, with what a stack holds for some features. `picks` are (column, feature, variant) by name. #}
{% macro constants(stack, picks) %}
{% set features = picks.values() | map(attribute='1') | select | map(attribute='name') | unique(true) | list %}
select
{% for name, (column, group, variant) in picks.items() %}
{% set conditions = [sql.stacks.among('stack', [group.name]) if features[1:], 'stack.variant = ' ~ d.exact_text(variant) if variant] | select | join(' and ') %}
    max({{ sql.select.case(conditions, 'stack.' ~ column, none) if conditions else 'stack.' ~ column }}) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ stack }} as stack
{{ sql.select.where(features and sql.stacks.among('stack', features)) }}
{% endmacro %}

{# ---- Measures ---- #}

{# What one row is, taken alone. #}
{% macro own(measure, value) %}
{% if measure.aggregate == 'count' %}
{{ sql.select.case(value ~ ' is null', 0, 1) if value else 1 }}
{% else %}
{{ 'coalesce(' ~ value ~ ', 0)' if measure.adds else value }}
{% endif %}
{% endmacro %}

{# That of a group of rows. #}
{% macro aggregate(measure, value) %}
{{ d.as_double(d.count(value or '*')) if measure.aggregate == 'count' else sql.stacks.merge(measure, value, or_zero=true) }}
{% endmacro %}

{# That of several groups, or with `over` of a window of them. #}
{% macro merge(measure, value, over=none, or_zero=false) %}
{% set merged = ('sum' if measure.adds else measure.aggregate) ~ '(' ~ value ~ ')' ~ (' over (' ~ over ~ ')' if over else '') %}
{{ 'coalesce(' ~ merged ~ ', 0)' if or_zero and measure.adds else merged }}
{% endmacro %}

{# That of two groups, either of which may be empty. #}
{% macro both(measure, one, other) %}
{% if measure.adds %}
{{ one }} + {{ other }}
{% else %}
coalesce({{ (d.least if measure.aggregate == 'min' else d.greatest)([one, other]) }}, {{ one }}, {{ other }})
{% endif %}
{% endmacro %}

{% macro counted(rows, keys, measures, values) %}
select
    {{ sql.select.keys('stacked', keys) }},
{% for measure in measures %}
    {{ sql.stacks.aggregate(measure, values[measure.name]) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ rows | aliased('stacked') }}
group by {{ sql.select.keys('stacked', keys) }}
{% endmacro %}

{# The same for one feature, straight from the rows. `own` has the values of the keys that it has. #}
{% macro counted_apart(rows, feature, own, keys, measures, values) %}
select
    {{ d.feature(feature) }} as feature
{%- for key in keys %}, {{ own.get(key.column) or sql.stacks.no_key(key.kind) }} as {{ key.column }}{% endfor %},
{% for measure in measures %}
    {{ sql.stacks.aggregate(measure, values[measure.name]) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ rows }}
{{ 'group by ' ~ own.values() | unique(true) | join(', ') if own }}
{% endmacro %}

{% macro merged(parts, keys, measures, where=none) %}
select
    {{ sql.select.keys('parts', keys) }},
{% for measure in measures %}
    {{ sql.stacks.merge(measure, 'parts.' ~ measure.name) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ parts | aliased('parts') }}
{{ 'where ' ~ where ~ '\n' if where }}group by {{ sql.select.keys('parts', keys) }}
{% endmacro %}
