{# Statistics: weighted counts and sums by key. All of them add up, so they can be regrouped, merged and subtracted. #}

{# What one row adds to a statistic. #}
{% macro own(stat) %}
{% if stat.counts %}
{{ stat.weight or 1 if not stat.of else 'case when ' ~ stat.of ~ ' is null then 0 else ' ~ (stat.weight or 1) ~ ' end' }}
{% else %}
coalesce({{ stat.of }}{{ ' * ' ~ stat.weight if stat.weight }}, 0)
{% endif %}
{% endmacro %}

{# What a group of rows adds. #}
{% macro total(stat) %}
{% if stat.counts and not stat.weight %}
{{ d.as_double(d.count(stat.of or '*')) }}
{% elif stat.counts %}
coalesce(sum({{ sql.sums.own(stat) }}), 0)
{% else %}
coalesce(sum({{ stat.of }}{{ ' * ' ~ stat.weight if stat.weight }}), 0)
{% endif %}
{% endmacro %}

{# Subtracting fractional weights can leave 1e-17 where no row is left. An exact count of rows tells. #}
{% macro settled(value, guard) %}
{{ 'case when ' ~ guard ~ ' > 0 then ' ~ value ~ ' else 0 end' if guard else 'coalesce(' ~ value ~ ', 0)' }}
{% endmacro %}

{# NULL unless the row has weight, and a value too if one is given. #}
{% macro weighed(weight, value=none) %}
case when {{ weight }} > 0 then {{ value or 1 }} end
{% endmacro %}

{% macro plus(left, right) %}
({{ left }} + {{ right }})
{% endmacro %}

{% macro minus(left, right) %}
({{ left }} - {{ right }})
{% endmacro %}

{% macro times(value, factor) %}
{{ '(' ~ value ~ ' * ' ~ factor ~ ')' if factor else value }}
{% endmacro %}

{# Where weights only compare rows, rows of total weight W are worth W^2 / (sum of w^2) rows (Kish's effective sample
   size): their number if the weights are equal, and 1 if one outweighs the rest. Every sum is put in those units. #}
{% macro effective(total, weight, squares) %}
coalesce({{ total }} * ({{ weight }} / nullif({{ squares }}, 0)), 0)
{% endmacro %}

{% macro unit_ratio(weight, squares, own_weight, own_squares) %}
coalesce({{ weight }} / nullif({{ squares }}, 0) * ({{ own_squares }} / nullif({{ own_weight }}, 0)), 0)
{% endmacro %}

{# A time that is a fraction may be off in its last bit, as 0.7 + 0.1 is from 0.8. A limit is moved just past that. #}
{% macro later(moment, by, time) %}
{% if time.kind == 'float' and by %}
({{ moment }} + {{ d.number(by) }} + (abs({{ moment }}) + {{ d.number(by | abs) }}) * {{ d.number(2 ** -51) }})
{% else %}
{{ '(' ~ moment ~ ' + ' ~ d.number(by) ~ ')' if by else moment }}
{% endif %}
{% endmacro %}

{% macro square(value) %}
{{ value }} * {{ value }}
{% endmacro %}

{% macro ratio(part, whole) %}
{{ part }} / nullif({{ whole }}, 0)
{% endmacro %}

{# Squares of a target near 1e9 would lose its variance, so they are taken about its mean. #}
{% macro origin(table, label) %}
select coalesce(avg({{ label }}), 0) as origin
from {{ table }} as source
{% endmacro %}

{% macro shifted(label, origin) %}
{{ label }} - (select origin from {{ origin }})
{% endmacro %}

{% macro of_rows(rows, keys, stats, feature=none) %}
select
{% if feature is not none %}
    {{ feature }} as feature,
{% endif %}
{% for key in keys %}
    {{ key.value }} as {{ key.column }},
{% endfor %}
{% for stat in stats %}
    {{ sql.sums.total(stat) }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ rows }} as prepared
{% if keys %}
group by {{ keys | join(', ', attribute='value') }}
{% endif %}
{% endmacro %}

{# The same for several features, one below another, so that each later step is written once for all of them. #}
{% macro stacked(rows, features, stats) %}
{% for keys in features %}
{{ sql.sums.of_rows(rows, keys, stats, loop.index0) }}
{% if not loop.last %}

union all

{% endif %}
{% endfor %}
{% endmacro %}

{# The same in one pass, for an engine that would work out each row's fold anew in every pass. #}
{% macro stacked_by_fold(rows, features, fold, stats) %}
select
    features.feature as feature,
{% for key in features[0] %}
{% set part = loop.index0 %}
    case features.feature
{% for keys in features %}
        when {{ loop.index0 }} then {{ keys[part].value }}
{% endfor %}
    end as {{ key.column }},
{% endfor %}
    {{ fold.value }} as fold,
{% for stat in stats %}
    {{ sql.sums.total(stat) }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ rows }} as prepared
cross join (values ({{ range(features | length) | join('), (') }})) as features (feature)
group by {{ range(1, features[0] | length + 3) | join(', ') }}
{% endmacro %}

{# The rows of one or more tables of statistics, as the CTE `parts`. #}
{% macro parts(tables, keys, stats) %}
parts as (
{% for table in tables %}
    select {{ (keys | map(attribute='column') | list + stats | map(attribute='name') | list) | join(', ') }}
    from {{ table }} as part
{% if not loop.last %}
    union all
{% endif %}
{% endfor %}
)
{% endmacro %}

{% macro added(keys, stats, table='parts') %}
{% for key in keys %}
    {{ table }}.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for stat in stats %}
    coalesce(sum({{ table }}.{{ stat.name }}), 0) as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
{% endmacro %}

{% macro regrouped(tables, keys, stats) %}
{% if tables | length > 1 %}
with {{ sql.sums.parts(tables, keys, stats) }}

{% endif %}
select
    {{ sql.sums.added(keys, stats) }}
from {{ 'parts' if tables | length > 1 else tables[0] ~ ' as parts' }}
{% if keys %}
group by {{ sql.select.keys('parts', keys) }}
{% endif %}
{% endmacro %}

{# What scoring may still need, by time. Later batches only move the window on, so what has left it is dropped;
   without a window, all that has arrived is kept under one time. #}
{% macro history(tables, keys, time, stats, delay, window) %}
{% set moment = 'parts.moment' if window else d.greatest(['parts.moment', 'latest.moment - ' ~ d.number(delay)]) %}
with {{ sql.sums.parts(tables, keys + (time,), stats) }},

latest as (
    select max(parts.moment) as moment
    from parts
)

select
    {{ moment }} as moment,
    {{ sql.sums.added(keys, stats) }}
from parts
cross join latest
{% if window %}
where parts.moment > {{ sql.sums.later('latest.moment', 0 - delay - window, time) }}
{% endif %}
group by {{ sql.select.keys('parts', keys) ~ ', ' if keys }}{{ moment }}
{% endmacro %}

{# What a row just after the last training row would see. #}
{% macro recent(history, keys, time, stats, delay) %}
select
    {{ sql.sums.added(keys, stats, 'history') }}
from {{ history }} as history
where history.moment <= (select {{ sql.sums.later('max(moment)', 0 - delay, time) }} from {{ history }})
{% if keys %}
group by {{ sql.select.keys('history', keys) }}
{% endif %}
{% endmacro %}
