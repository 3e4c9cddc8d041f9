{# Schemes: the statistics that a training row may see, for each of its key and slot (its fold or time, or the row itself).
   With `own`, each also gives own_<stat>: what the slot itself adds. #}

{% macro fold(h, folds) %}
{{ d.mod(h, folds) }}
{% endmacro %}

{# A holdout is two folds, of which only the later is output. #}
{% macro holdout_fold(time, cutoff) %}
case when {{ time }} < {{ d.number(cutoff) }} then 0 else 1 end
{% endmacro %}

{% macro is_held_out(fold) %}
{{ fold }} = 1
{% endmacro %}

{# A category's total less its own fold. #}
{% macro other_folds(cells, totals, keys, stats, own) %}
select
{% for key in keys %}
    cells.{{ key.column }} as {{ key.column }},
{% endfor %}
    cells.fold as fold,
{% for stat in stats if own %}
    cells.{{ stat.name }} as own_{{ stat.name }},
{% endfor %}
{% for stat in stats %}
    totals.{{ stat.name }} - cells.{{ stat.name }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ cells }} as cells
{{ 'inner' if keys else 'cross' }} join {{ totals }} as totals
{% for key in keys %}
    {{ 'on' if loop.first else '    and' }} {{ sql.select.match(key, 'cells.' ~ key.column, 'totals.' ~ key.column) }}
{% endfor %}
{% endmacro %}

{# The same without a subtraction, in which a heavy row would wipe out the digits of the light ones. #}
{% macro other_folds_added(cells, keys, fold, stats) %}
select
{% for key in keys + (fold,) %}
    changes.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for stat in stats %}
    {{ sql.schemes.before('changes.' ~ stat.name, keys, (fold,)) }}
        + {{ sql.schemes.before('changes.' ~ stat.name, keys, (fold,), ' desc') }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ cells }} as changes
{% endmacro %}

{# All rows over those that a row sees, on average over the rows that are output: those of every fold, or `only` one. #}
{% macro scale(folds, only) %}
select coalesce(sum(folds.row_count) * max(totals.row_count) / nullif(sum(folds.row_count * (totals.row_count - folds.row_count)), 0), 1) as scale
from {{ folds }} as folds
cross join (select sum(row_count) as row_count from {{ folds }} as every_fold) as totals
{% if only is not none %}
where folds.fold = {{ only }}
{% endif %}
{% endmacro %}

{# The sum over strictly earlier slots. Each key has one row a slot, so the frame leaves out all ties. #}
{% macro before(value, keys, order, direction='') %}
{% set partition = sql.select.partition('changes', keys) ~ ' ' if keys else '' %}
coalesce(sum({{ value }}) over ({{ partition }}order by {{ sql.select.keys('changes', order) }}{{ direction }} rows between unbounded preceding and 1 preceding), 0)
{% endmacro %}

{# Running sums of the table `changes`, after its `shown` keys. #}
{% macro running(table, shown, keys, order, stats, own) %}
select
{% for key in shown %}
    changes.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for stat in stats if own %}
    changes.{{ stat.name }} as own_{{ stat.name }},
{% endfor %}
{% for stat in stats %}
    {{ sql.schemes.before('changes.' ~ stat.name, keys, order) }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }}
{% endmacro %}

{# A row at t sees t - delay - window <= time < t - delay. So a cell counts after time + delay, and stops counting
   after time + delay + window. A running sum of those changes costs one sort, however long the window. #}
{% macro earlier_times(cells, keys, time, stats, own, delay, window) %}
{% if delay or window %}
{% set names = keys | map(attribute='column') | list %}
{% set events = [('Each time at which rows are encoded.', 0, '0 * '), ('Labels arrive.', delay, '')] %}
with events as (
{% for comment, after, sign in events + ([('They leave the window.', delay + window, '-')] if window else []) %}
{% if not loop.first %}
    union all
{% endif %}
    -- {{ comment }}
    select
{% for name in names %}
        cells.{{ name }} as {{ name }},
{% endfor %}
        {{ sql.sums.later('cells.moment', after, time) }} as moment,
{% for stat in stats %}
        {{ sign }}cells.{{ stat.name }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ cells }} as cells
{% endfor %}
),

changes as (
    select
{% for name in names + ['moment'] %}
        events.{{ name }} as {{ name }},
{% endfor %}
{% for stat in stats %}
        sum(events.{{ stat.name }}) as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
    from events
    group by {{ sql.select.keys('events', keys) ~ ', ' if keys }}events.moment
)

{% endif %}
{{ sql.schemes.running('changes' if delay or window else cells ~ ' as changes', keys + (time,), keys, (time,), stats, own) }}
{% endmacro %}

{# The same for a window, without a subtraction. Time is cut into blocks as long as the window, so a row sees what has
   arrived in its own block, and what arrived in the block before and has yet to leave. #}
{% macro within_window(cells, keys, time, stats, delay, window) %}
{% set names = keys | map(attribute='column') | list %}
{% set whole = time.kind == 'integer' and delay is integer and window is integer %}
{% set arrival = sql.sums.later('cells.moment', delay, time) %}
with events as (
{% for comment, moment, block, part in [
    ('Each time at which rows are encoded.', 'cells.moment', sql.schemes.block('cells.moment', window, whole), ''),
    ('Labels arrive.', arrival, sql.schemes.block(arrival, window, whole), 'arriving'),
    ('They leave, a block later.', sql.sums.later('cells.moment', delay + window, time), sql.schemes.block(arrival, window, whole, later=true), 'leaving'),
] %}
{% if not loop.first %}
    union all
{% endif %}
    -- {{ comment }}
    select
{% for name in names %}
        cells.{{ name }} as {{ name }},
{% endfor %}
        {{ block }} as time_block,
        {{ moment }} as moment,
{% for stat in stats %}
{% for each in ('arriving', 'leaving') %}
        {{ 'cells.' ~ stat.name if each == part else d.as_double(0) }} as {{ each }}_{{ stat.name }},
{% endfor %}
{% endfor %}
        {{ 0 if part else 1 }} as has_rows
    from {{ cells }} as cells
{% endfor %}
),

changes as (
    select
{% for name in names + ['time_block', 'moment'] %}
        events.{{ name }} as {{ name }},
{% endfor %}
{% for stat in stats %}
{% for each in ('arriving', 'leaving') %}
        sum(events.{{ each }}_{{ stat.name }}) as {{ each }}_{{ stat.name }},
{% endfor %}
{% endfor %}
        max(events.has_rows) as has_rows
    from events
    group by {{ sql.select.keys('events', keys) ~ ', ' if keys }}events.time_block, events.moment
),

{% set partition = keys + ({'column': 'time_block', 'kind': 'integer' if whole else 'float'},) %}
running as (
    select
{% for name in names + ['moment'] %}
        changes.{{ name }} as {{ name }},
{% endfor %}
{% for stat in stats %}
        {{ sql.schemes.before('changes.arriving_' ~ stat.name, partition, (time,)) }} + changes.leaving_{{ stat.name }}
            + {{ sql.schemes.before('changes.leaving_' ~ stat.name, partition, (time,), ' desc') }} as {{ stat.name }},
{% endfor %}
        changes.has_rows as has_rows
    from changes
)

select {{ (names + ['moment'] + stats | map(attribute='name') | list) | join(', ') }}
from running
where has_rows = 1
{% endmacro %}

{# What tells one block of time from the next. Whole times may have more digits than a double, so they stay whole. #}
{% macro block(moment, length, whole, later=false) %}
{% if whole %}
{{ moment }} - {{ d.mod(d.mod(moment, length) ~ ' + ' ~ length, length) }}{{ ' + ' ~ length if later }}
{% else %}
floor({{ d.as_double(moment) }} / {{ d.number(length) }}){{ ' + 1' if later }}
{% endif %}
{% endmacro %}

{# In a shuffle each row is a slot of its own, so its key is all that the join back needs.
   Given the table of `categories`, rows are sorted by a short code in the place of their keys. #}
{% macro earlier_rows(rows, keys, row, order, stats, own, categories) %}
with changes as (
    -- What each row adds. Its moment in the shuffle is a hash of its id, and `tie` settles equal hashes.
    select
{% if categories %}
        -- Stands for the category, and sorts faster than its text.
        categories.code,
{% endif %}
{% for key in (() if categories else keys) + (row,) + order %}
        {{ d.as_short(key.value) if key == order[0] else key.value }} as {{ key.column }},
{% endfor %}
{% for stat in stats %}
        {{ d.as_double(sql.sums.own(stat)) }} as {{ stat.name }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ rows }} as prepared
{% if categories %}
{% set numbered = '(select *, ' ~ d.as_short('row_number() over ()') ~ ' as code from ' ~ categories ~ ')' %}
    {{ sql.select.join(namespace(name='categories', table=numbered, keys=keys), 'prepared') }}
{% endif %}
)

{% set partition = [{'column': 'code', 'kind': 'integer'}] if categories else keys %}
{{ sql.schemes.running('changes', (row,) + (order if own else ()), partition, order, stats, own) }}
{% endmacro %}

{# ---- Sums across categories, such as the rare bin, as CTEs that end in `summed`. ----
   Each term is a function of one category's `stats`. In a stack, the keys `apart` keep the features apart. #}

{% macro across_all(table, terms, apart=(), name='summed', scale=none) %}
{{ name }} as (
    select
{% for key in apart %}
        stats.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for term, value in terms.items() %}
        coalesce(sum({{ value }}), 0) as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ table }} as stats
{% if scale %}
    cross join {{ scale }} as scale
{% endif %}
{% if apart %}
    group by {{ sql.select.keys('stats', apart) }}
{% endif %}
)
{% endmacro %}

{# A slot changes only the categories that it holds, so the cost does not grow with slots times categories. #}
{% macro changes(visible, keys, slot, stats, terms, scale=none) %}
states as (
    -- Each category with the rows of a {{ slot }}, and without them.
{% for direction in (1, -1) %}
    select
{% for key in keys %}
        visible.{{ key.column }} as {{ key.column }},
{% endfor %}
        {{ direction }} as direction,
{% for stat in stats %}
        visible.{{ stat }}{{ ' + visible.own_' ~ stat if direction == 1 }} as {{ stat }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ visible }} as visible
{% if loop.first %}
    union all
{% endif %}
{% endfor %}
),

changes as (
    -- What each {{ slot }} adds to the sums.
    select
{% for key in keys %}
        stats.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for term, value in terms.items() %}
        sum(stats.direction * {{ value }}) as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
    from states as stats
{% if scale %}
    cross join {{ scale }} as scale
{% endif %}
    group by {{ sql.select.keys('stats', keys) }}
)
{% endmacro %}

{# Without a subtraction, at the cost of a row for each category and fold. #}
{% macro across_each_fold(totals, visible, folds, keys, apart, fold, stats, terms, scale) %}
states as (
    select
{% for key in apart %}
        totals.{{ key.column }} as {{ key.column }},
{% endfor %}
        folds.fold as fold,
{% for stat in stats %}
        case when visible.fold is null then totals.{{ stat }} else visible.{{ stat }} end as {{ stat }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ totals }} as totals
    cross join {{ folds }} as folds
    left join {{ visible }} as visible
        on visible.fold = folds.fold
{% for key in keys %}
        and {{ sql.select.match(key, 'totals.' ~ key.column, 'visible.' ~ key.column) }}
{% endfor %}
    {{ d.after_left_join }}
),

{{ sql.schemes.across_all('states', terms, apart + (fold,), scale=scale) }}
{% endmacro %}

{% macro across_other_folds(totals, visible, apart, fold, stats, terms, scale) %}
{{ sql.schemes.across_all(totals, terms, apart, 'overall', scale) }},

{{ sql.schemes.changes(visible, apart + (fold,), 'fold', stats, terms, scale) }},

summed as (
    select
{% for key in apart + (fold,) %}
        changes.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for term in terms %}
        overall.{{ term }} - changes.{{ term }} as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
    from changes
    {{ 'inner join overall on overall.feature = changes.feature' if apart else 'cross join overall' }}
)
{% endmacro %}

{% macro across_earlier(visible, apart, slot, order, stats, terms) %}
{{ sql.schemes.changes(visible, (apart + (slot,) + order) | unique | list, 'moment', stats, terms) }},

summed as (
    select
{% for key in apart + (slot,) %}
        changes.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for term in terms %}
        {{ sql.schemes.before('changes.' ~ term, apart, order) }} as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
    from changes
)
{% endmacro %}

{% macro summed(ctes) %}
with {{ ctes }}

select * from summed
{% endmacro %}

{# The margin keeps a sum of fractional weights that should equal min_count from falling just short of it. #}
{% macro is_rare(count, min_count) %}
{{ count }} < {{ d.number(min_count - 1e-9) if min_count is float else min_count }}
{% endmacro %}

{% macro if_rare(value, count, min_count) %}
case when {{ sql.schemes.is_rare(count, min_count) }} then {{ value }} else 0 end
{% endmacro %}

{# ---- Checks: each returns a row when the split leaves nothing to learn from. ---- #}

{% macro too_few(cells, condition, least) %}
select found.folds
from (select {{ d.count('*') }} as folds from {{ cells }} as cells where {{ condition }}) as found
where found.folds < {{ least }}
{% endmacro %}

{% macro one_fold(cells) %}
{{ sql.schemes.too_few(cells, 'cells.label_count > 0', 2) }}
{% endmacro %}

{% macro empty_side(cells, counted) %}
{{ sql.schemes.too_few(cells, 'cells.fold = 1 or cells.' ~ counted ~ ' > 0', 2) }}
{% endmacro %}

{# ---- Checks: each returns the value whose size would wipe out the digits of the others in a subtraction. ---- #}

{# A label over 1e9 that is 1e9 times as large as a quarter of the labels. #}
{% macro huge_label(rows, label) %}
select largest.label
from (select max(abs({{ label }})) as label from {{ rows }} as prepared) as largest
cross join {{ rows }} as prepared
where largest.label > 1e9 and {{ label }} <> 0
group by largest.label
having 4 * {{ sql.survey.rows_where('abs(' ~ label ~ ') * 1e9 < largest.label') }} > {{ d.count('*') }}
{% endmacro %}

{# Squares lose digits twice as fast: a label of one fold that lies 1e5 times as far out as the other folds spread. #}
{% macro distant_label(rows, label, fold, where) %}
{% set folds %}
(select {{ fold }} as fold, min({{ label }}) as lowest, max({{ label }}) as highest from {{ rows }} as prepared group by {{ fold }})
{%- endset %}
{% set spread = 'max(others.highest) - min(others.lowest)' %}
{% set above, below = 'own.highest - max(others.highest)', 'min(others.lowest) - own.lowest' %}
select case when {{ above }} > {{ below }} then own.highest else own.lowest end as label
from {{ folds }} as own
cross join {{ folds }} as others
where others.fold <> own.fold{{ ' and ' ~ sql.schemes.is_held_out('own.fold') if where }}
group by own.fold, own.lowest, own.highest
having {{ spread }} > 0 and {{ d.greatest([above, below]) }} > 1e5 * ({{ spread }})
{% endmacro %}

{% macro uneven_weights(rows, weight, most) %}
select min({{ weight }}) as lightest, max({{ weight }}) as heaviest
from {{ rows }} as prepared
where {{ weight }} > 0
having max({{ weight }}) > {{ d.number(most) }} * min({{ weight }})
{% endmacro %}
