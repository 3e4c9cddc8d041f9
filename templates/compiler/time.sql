{# Time: what a row sees of earlier moments, and what a model keeps of them. A `span` is an options.Span. #}

{# A time that is a fraction may be off in its last bit, as 0.7 + 0.1 is from 0.8, so a limit is moved just past that. #}
{% macro later(moment, by, time) %}
{% set slack = ' + (abs(' ~ moment ~ ') + ' ~ d.number(by | abs) ~ ') * ' ~ d.number(2 ** -51) if time.kind == 'float' %}
{{ '(' ~ moment ~ ' + ' ~ d.number(by) ~ slack ~ ')' if by else moment }}
{% endmacro %}

{# A sum that has aged by some time. One that has all but vanished is 0, as some engines raise on underflow. #}
{% macro faded(value, age, half_life) %}
{% set halvings = d.least([d.as_double(age) ~ ' / ' ~ d.number(half_life), 501]) %}
case when abs({{ value }}) > 1e-150 then ({{ value }}) * power(0.5e0, {{ halvings }}) else 0 end
{% endmacro %}

{# ---- The history ---- #}

{% macro ends(history) %}
select
    min(parts.moment) as first_moment,
    max(parts.moment) as last_moment
from {{ history | aliased('parts') }}
{% endmacro %}

{% macro horizon(parts, time, depth) %}
select {{ sql.time.later('max(parts.moment)', 0 - depth, time) }} as moment
from {{ parts | aliased('parts') }}
{% endmacro %}

{# Cells, merged by category and moment. All those up to a `horizon` become one. #}
{% macro merged_until(parts, keys, measures, horizon) %}
{% set moment = d.greatest(['parts.moment', 'horizon.moment']) if horizon else 'parts.moment' %}
select
    {{ sql.select.keys('parts', keys, aliased=true) }},
    {{ moment }} as moment,
{% for measure in measures %}
{% set value = 'parts.' ~ measure.name %}
{% set value = sql.time.faded(value, moment ~ ' - parts.moment', measure.half_life) if measure.half_life else value %}
    {{ sql.stacks.merge(measure, value) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ parts | aliased('parts') }}
{% if horizon %}
cross join {{ horizon | aliased('horizon') }}
{% endif %}
group by {{ sql.select.keys('parts', keys) }}, {{ moment }}
{% endmacro %}

{# What a row just after the last moment sees. `held` has the history's column for each measure. #}
{% macro recent(history, times, keys, time, measures, held, span, where) %}
{% set end = sql.time.later('times.last_moment', 0 - span.lag, time) %}
select
    {{ sql.select.keys('parts', keys, aliased=true) }},
{% for measure in measures %}
{% set value = 'parts.' ~ held[measure.name] %}
{% set value = sql.time.faded(value, end ~ ' - parts.moment', span.halving) if span.halving and measure.adds else value %}
    {{ sql.stacks.merge(measure, value) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ history | aliased('parts') }}
cross join {{ times | aliased('times') }}
where
    parts.moment <= {{ end }}
{% if span.width %}
    and parts.moment > {{ sql.time.later('times.last_moment', 0 - span.lag - span.width, time) }}
{% endif %}
{% if where %}
    and {{ where }}
{% endif %}
group by {{ sql.select.keys('parts', keys) }}
{% endmacro %}

{% macro of_span(recent, variant) %}
select * from {{ recent | aliased('recent') }}
where recent.variant = {{ variant }}
{% endmacro %}

{# ---- Rows that are not in the history ---- #}

{# Whether a new row is scored as of its own time: if that is up to `last`, or with no such limit, if it has one. #}
{% macro is_own_time(time, last) %}
{{ time ~ ' is not null' if last is none else last ~ ' >= ' ~ time }}
{% endmacro %}

{% macro points(stacked, keys, where) %}
select distinct {{ sql.select.keys('stacked', keys) }}
from {{ stacked | aliased('stacked') }}
where {{ where }}
{% endmacro %}

{% macro last_points(points, keys) %}
select {{ sql.select.keys('points', keys) }}, max(points.moment) as last_moment
from {{ points | aliased('points') }}
group by {{ sql.select.keys('points', keys) }}
{% endmacro %}

{# The history of the points' categories, or of all those of the `whole` features, and an empty cell for each point. #}
{% macro with_points(history, points, wanted, keys, measures, whole) %}
select
    {{ sql.select.keys('past', keys, aliased=true) }},
    past.moment as moment,
{% for measure in measures %}
    past.{{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ history }} as past
left join {{ wanted | aliased('wanted') }}
    on {{ sql.select.same_keys('wanted', 'past', keys) }}
where {{ d.picks('past.moment < wanted.last_moment') }}{{ ' or ' ~ sql.stacks.among('past', whole) if whole }}
union all
select
    {{ sql.select.keys('points', keys) }},
    points.moment,
{% for measure in measures %}
    {{ sql.time.nothing(measure) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ points | aliased('points') }}
{% endmacro %}

{% macro nothing(measure) %}
{{ d.as_double(0) if measure.adds else sql.stacks.no_key(measure.kind) }}
{% endmacro %}

{% macro before_points(points, depth) %}
select coalesce(min(points.moment), 0) - {{ d.number(depth // 1 + 2) }} as moment
from {{ points | aliased('points') }}
{% endmacro %}

{# Does a row's `reach` take in the times that a history of this `depth` has merged? #}
{% macro reaches_merged(moment, first, last, time, depth, reach) %}
{% set horizon = sql.time.later(last, 0 - depth, time) %}
{{ first }} <= {{ horizon }} and {{ moment }} - {{ d.number(reach) }} <= {{ horizon }}
{% endmacro %}

{# The number of rows that meet the condition, if there are any. #}
{% macro too_early(rows, times, condition) %}
select {{ d.count('*') }} as row_total
from {{ rows }} as source
cross join {{ times | aliased('times') }}
where {{ condition }}
having {{ d.count('*') }} > 0
{% endmacro %}

{# ---- What is visible. A row at t sees t - delay - window <= time < t - delay. ---- #}

{# With as-of joins: number each category's cells, find how many of them each limit lies back, and add up a frame of
   that many rows. A frame of times would be the same, but is many times slower on a large category. #}
{% macro numbered(cells, keys, time, measures, where) %}
select
    {{ sql.select.keys('changes', keys + (time,)) }},
{% for measure in measures %}
    changes.{{ measure.name }},
{% endfor %}
    row_number() over (partition by {{ sql.select.keys('changes', keys, partition=true) }} order by changes.moment) as place
from {{ cells | aliased('changes') }}
{{ sql.select.where(where) }}
{% endmacro %}

{% macro cells_back(numbered, keys, limits) %}
select
    cells.*,
{% for limit in limits %}
    cells.place - limit_{{ loop.index }}.place as back_{{ loop.index }}{{ ',' if not loop.last }}
{% endfor %}
from {{ numbered }} as cells
{% for limit in limits %}
{% set alias = 'limit_' ~ loop.index %}
asof inner join {{ numbered }} as {{ alias }}
    on {{ sql.select.same_keys(alias, 'cells', keys) }}
    and cells.moment - {{ d.number(limit) }} <= {{ alias }}.moment
{% endfor %}
{% endmacro %}

{# `spans` are (span, measures, their columns' ending). #}
{% macro frames(cells, keys, time, spans, limits) %}
select
    {{ sql.select.keys('changes', keys + (time,)) }},
{% for span, measures, ending in spans %}
{% set is_last = loop.last %}
{% set start = 'changes.back_' ~ (limits.index(span.reach) + 1) if span.width else 'unbounded' %}
{% set end = 'changes.back_' ~ (limits.index(span.lag) + 1) ~ ' + 1' if span.lag else 1 %}
{% set over = 'partition by ' ~ sql.select.keys('changes', keys, partition=true) ~ ' order by changes.moment rows between ' ~ start ~ ' preceding and ' ~ end ~ ' preceding' %}
{% for measure in measures %}
    {{ sql.stacks.merge(measure, 'changes.' ~ measure.name, over, true) }} as {{ measure.name ~ ending }}{{ ',' if not (is_last and loop.last) }}
{% endfor %}
{% endfor %}
from {{ cells | aliased('changes') }}
{% endmacro %}

{# Anywhere: a cell arrives after its time + delay, and leaves a window later. Time is cut into blocks as long as the
   window: a row then sees what has arrived in its own block, and what is yet to leave in it. Nothing is subtracted,
   and the cost does not grow with the window's length. #}
{% macro events(cells, keys, time, measures, span, held, where, has_points) %}
{% set window, arrival = span.width, sql.time.later('cells.moment', span.lag, time) %}
{% set events = [('', 'cells.moment', 'cells.moment'), ('arriving', arrival, arrival), ('leaving', sql.time.later('cells.moment', span.lag + window, time), arrival)] %}
{% for part, moment, start in events[0 if has_points else 1:3 if window else 2] %}
{{ 'union all\n' if not loop.first }}select
    {{ sql.select.keys('cells', keys) }},
    {{ moment }} as moment,
{% if window and sql.time.block_kind(time, span) == 'integer' %}
    {{ start }} - {{ d.mod(d.mod(start, window) ~ ' + ' ~ window, window) }}{{ ' + ' ~ window if part == 'leaving' }} as time_block,
{% elif window %}
    {{ sql.time.float_block(start, span) }}{{ ' + 1' if part == 'leaving' }} as time_block,
{% endif %}
{% for measure in measures %}
{% for each, prefix in [('arriving', ''), ('leaving', 'leaving_')][:2 if window else 1] %}
    {{ 'cells.' ~ held[measure.name] if each == part else sql.time.nothing(measure) }} as {{ prefix }}{{ measure.name }},
{% endfor %}
{% endfor %}
    {{ 0 if part else 1 }} as has_rows
from {{ cells }} as cells{{ '\nwhere ' ~ where if where }}
{% endfor %}
{% endmacro %}

{# Whole times may have more digits than a double, so their blocks stay whole. #}
{% macro block_kind(time, span) %}
{{ 'integer' if time.kind == 'integer' and span.lag is integer and span.width is integer else 'float' }}
{% endmacro %}

{% macro float_block(moment, span) %}
floor({{ d.as_double(moment) }} / {{ d.number(span.width) }})
{% endmacro %}

{% macro block_start(table, time, span) %}
{{ table }}.time_block{{ ' * ' ~ d.number(span.width) if sql.time.block_kind(time, span) == 'float' }}
{% endmacro %}

{# With a half-life, a sum is given as of the start of its block, so that no weight passes the range of a double. #}
{% macro merged_events(events, keys, time, measures, span) %}
{% set grouped = sql.select.keys('events', keys + (time,)) ~ (', events.time_block' if span.width else '') %}
{% set age = sql.time.block_start('events', time, span) ~ ' - events.moment' %}
select
    {{ grouped }},
{% for measure in measures %}
{% for name, older in [(measure.name, ''), ('leaving_' ~ measure.name, ' + ' ~ d.number(span.width))][:2 if span.width else 1] %}
{% set value = sql.stacks.merge(measure, 'events.' ~ name) %}
    {{ sql.time.faded(value, age ~ older, span.halving) if span.halving and measure.adds else value }} as {{ name }},
{% endfor %}
{% endfor %}
    max(events.has_rows) as has_rows
from {{ events | aliased('events') }}
group by {{ grouped }}
{% endmacro %}

{# The `time` is given if it is cut into blocks. #}
{% macro running(changes, keys, order, measures, after, where, time, span) %}
{% set partition = sql.select.keys('changes', keys, partition=true) ~ (', ' ~ d.partition('changes.time_block', sql.time.block_kind(time, span)) if time else '') %}
{% set sequence = 'changes.' ~ order | join(', changes.', attribute='column') %}
{% set age = 'changes.moment - ' ~ sql.time.block_start('changes', time, span) if time %}
select
    {{ sql.select.keys('changes', keys + order) }}{{ ', changes.has_rows' if time }}{{ ', changes.time_block' if time and after }},
{% for measure in measures %}
{% set own, leaving, fades = 'changes.' ~ measure.name, 'changes.leaving_' ~ measure.name, span.halving and measure.adds %}
{% set staying = sql.schemes.before(measure, own, partition, sequence) %}
{% set staying = sql.stacks.both(measure, staying, sql.schemes.before(measure, leaving, partition, sequence ~ ' desc')) if time else staying %}
{% if after %}
{% set value = sql.stacks.both(measure, staying, own) %}
    {{ sql.time.faded(value, age, span.halving) if fades else value }} as after_{{ measure.name }},
{% endif %}
{% set value = sql.stacks.both(measure, staying, leaving) if time else staying %}
    {{ sql.time.faded(value, age, span.halving) if fades else value }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ changes | aliased('changes') }}
{{ sql.select.where(where) }}
{% endmacro %}

{% macro at_rows(running) %}
select * from {{ running }} as running where {{ d.picks('running.has_rows = 1') }}
{% endmacro %}

{% macro rows_where(table, condition) %}
select {{ d.count('*') }} as row_total from {{ table }} as source where {{ condition }}
{% endmacro %}
