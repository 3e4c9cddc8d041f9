{# Time: what a row sees of earlier moments, and what a model keeps of them. #}

{# A time that is a fraction may be off in its last bit, as 0.7 + 0.1 is from 0.8, so a limit is moved just past that. #}
{% macro later(moment, by, time) %}
{% set slack = ' + (abs(' ~ moment ~ ') + ' ~ d.number(by | abs) ~ ') * ' ~ d.number(2 ** -51) if time.kind == 'float' %}
{{ '(' ~ moment ~ ' + ' ~ d.number(by) ~ slack ~ ')' if by else moment }}
{% endmacro %}

{# What scoring may still need. Later batches only move the window on, so what has left it is dropped; without a
   window, all that has arrived is kept under one time. #}
{% macro history(parts, keys, time, measures, delay, window, where) %}
{% set moment = 'parts.moment' if window else d.greatest(['parts.moment', 'latest.moment - ' ~ d.number(delay)]) %}
{% set conditions = [where, 'parts.moment > ' ~ sql.time.later('latest.moment', 0 - delay - window, time) if window] | select | join(' and ') %}
select
    {{ sql.select.keys('parts', keys, aliased=true) }},
    {{ moment }} as moment,
{% for measure in measures %}
    {{ sql.stacks.merge(measure, 'parts.' ~ measure.name) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ parts | aliased('parts') }}
cross join (select max(moment) as moment from {{ parts }}) as latest
{{ 'where ' ~ conditions ~ '\n' if conditions }}group by {{ sql.select.keys('parts', keys) }}, {{ moment }}
{% endmacro %}

{# Whether a row just after the last training row would see a cell of the history. #}
{% macro has_arrived(history, time, delay) %}
parts.moment <= (select {{ sql.time.later('max(moment)', 0 - delay, time) }} from {{ history }})
{% endmacro %}

{# A row at t sees t - delay - window <= time < t - delay. So a cell arrives after time + delay, and leaves a window
   later. Time is cut into blocks as long as the window: a row then sees what has arrived in its own block, and what
   is yet to leave in it. Nothing is subtracted, and the cost does not grow with the window's length. #}
{% macro events(cells, keys, time, measures, delay, window, where) %}
{% set arrival = sql.time.later('cells.moment', delay, time) %}
{% set events = [('', 'cells.moment', 'cells.moment'), ('arriving', arrival, arrival), ('leaving', sql.time.later('cells.moment', delay + window, time), arrival)] %}
{% for part, moment, start in events[:3 if window else 2] %}
{{ 'union all\n' if not loop.first }}select
    {{ sql.select.keys('cells', keys) }},
    {{ moment }} as moment,
{% if window and sql.time.block_kind(time, delay, window) == 'integer' %}
    {{ start }} - {{ d.mod(d.mod(start, window) ~ ' + ' ~ window, window) }}{{ ' + ' ~ window if part == 'leaving' }} as time_block,
{% elif window %}
    floor({{ d.as_double(start) }} / {{ d.number(window) }}){{ ' + 1' if part == 'leaving' }} as time_block,
{% endif %}
{% for measure in measures %}
{% for each, prefix in [('arriving', ''), ('leaving', 'leaving_')][:2 if window else 1] %}
    {{ 'cells.' ~ measure.name if each == part else d.as_double(0 if measure.adds else 'null') }} as {{ prefix }}{{ measure.name }},
{% endfor %}
{% endfor %}
    {{ 0 if part else 1 }} as has_rows
from {{ cells }} as cells{{ '\nwhere ' ~ where if where }}
{% endfor %}
{% endmacro %}

{# Whole times may have more digits than a double, so their blocks stay whole. #}
{% macro block_kind(time, delay, window) %}
{{ 'integer' if time.kind == 'integer' and delay is integer and window is integer else 'float' }}
{% endmacro %}

{% macro merged_events(events, keys, time, measures, delay, window) %}
{% set grouped = sql.select.keys('events', keys + (time,)) ~ (', events.time_block' if window else '') %}
select
    {{ grouped }},
{% for measure in measures %}
{% for name in [measure.name, 'leaving_' ~ measure.name][:2 if window else 1] %}
    {{ sql.stacks.merge(measure, 'events.' ~ name) }} as {{ name }},
{% endfor %}
{% endfor %}
    max(events.has_rows) as has_rows
from {{ events | aliased('events') }}
group by {{ grouped }}
{% endmacro %}

{# `block` is the kind of the blocks of time, if there is a window. #}
{% macro running(changes, keys, order, measures, after, where, block) %}
{% set partition = sql.select.keys('changes', keys, partition=true) ~ (', ' ~ d.partition('changes.time_block', block) if block else '') %}
{% set sequence = 'changes.' ~ order | join(', changes.', attribute='column') %}
select
    {{ sql.select.keys('changes', keys + order) }}{{ ', changes.has_rows' if block }},
{% for measure in measures %}
{% set own, leaving = 'changes.' ~ measure.name, 'changes.leaving_' ~ measure.name %}
{% set staying = sql.schemes.before(measure, own, partition, sequence) %}
{% set staying = sql.stacks.both(measure, staying, sql.schemes.before(measure, leaving, partition, sequence ~ ' desc')) if block else staying %}
{% if after %}
    {{ sql.stacks.both(measure, staying, own) }} as after_{{ measure.name }},
{% endif %}
    {{ sql.stacks.both(measure, staying, leaving) if block else staying }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ changes | aliased('changes') }}
{{ sql.select.where(where) }}
{% endmacro %}

{% macro at_rows(running) %}
select * from {{ running }} as running where running.has_rows = 1
{% endmacro %}
