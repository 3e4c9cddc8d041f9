{# Statistics of other columns. #}

{# Of n values with the sum s and the sum of squares ss. A spread that is within their rounding is 0. #}
{% macro std(n, s, ss) %}
{% set spread = '(' ~ ss ~ ') - (' ~ s ~ ') * (' ~ s ~ ') / (' ~ n ~ ')' %}
case
        when {{ n }} < 1.000001e0 then null
        when {{ spread }} > 1e-14 * ({{ ss }}) then sqrt(abs({{ spread }}) / ({{ n }} - 1))
        else 0
    end
{% endmacro %}

{# What to take from the values before they are squared. Unlike their mean, an outlier does not move it. #}
{% macro nearest_zero(value) %}
case when min({{ value }}) > 0 then min({{ value }}) when max({{ value }}) < 0 then max({{ value }}) else {{ d.as_double(0) }} end
{% endmacro %}

{# ---- Distinct values. `pair` is the cross of a feature, `group`, with the column whose values are counted. ---- #}

{% macro keys(table, group, aliased=false) %}
{% for key in group.keys %}{{ table }}.{{ key.column }}{{ ' as ' ~ key.column if aliased and d.joins_rename }}{{ ', ' if not loop.last }}{% endfor %}
{% endmacro %}

{% macro has_value(table, pair, rows) %}
{{ table }}.{{ pair.keys[-1].column }} is not null and {{ rows }} > 0
{% endmacro %}

{% macro distinct(visible, group, pair, rows) %}
select
    {{ d.feature(group.name) }} as feature,
    {{ sql.aggregate.keys('stats', group) }},
    {{ d.as_double(d.count('*')) }} as value_count
from {{ visible | aliased('stats') }}
where {{ sql.stacks.among('stats', [pair.name]) }} and {{ sql.aggregate.has_value('stats', pair, 'stats.' ~ rows.name) }}
group by {{ sql.aggregate.keys('stats', group) }}
{% endmacro %}

{% macro in_other_folds(totals, visible, folds, group, pair, rows, where) %}
select
    {{ d.feature(group.name) }} as feature,
    {{ sql.aggregate.keys('stats', group, true) }},
    folds.fold as fold,
    {{ d.as_double(d.count('*')) }} as value_count
from {{ totals }} as stats
cross join {{ folds | aliased('folds') }}
left join {{ visible | aliased('visible') }}
    on folds.fold = visible.fold and {{ sql.select.same_keys('visible', 'stats', pair.keys) }}
where {{ where }} and {{ sql.aggregate.has_value('stats', pair, 'coalesce(visible.' ~ rows.name ~ ', stats.' ~ rows.name ~ ')') }}
group by {{ sql.aggregate.keys('stats', group) }}, folds.fold
{% endmacro %}

{# Over time, a value counts from when it appears until its next appearance or its expiry, so that sums give the count. #}
{% macro appearances(history, pair, rows) %}
select
    {{ sql.aggregate.keys('past', pair) }},
    past.moment,
    min(past.moment) over (
        partition by {{ sql.select.keys('past', pair.keys, partition=true) }}
        order by past.moment rows between 1 following and 1 following
    ) as next_moment
from {{ history }} as past
where {{ sql.stacks.among('past', [pair.name]) }} and {{ sql.aggregate.has_value('past', pair, 'past.' ~ rows.name) }}
{% endmacro %}

{% macro arrivals(appearances, points, group, time, span) %}
{% set replaced = sql.time.later('seen.next_moment', span.lag, time) %}
{% set expiry = sql.time.later('seen.moment', span.lag + span.width, time) %}
select {{ sql.aggregate.keys('seen', group) }}, {{ sql.time.later('seen.moment', span.lag, time) }} as moment, 1 as added
from {{ appearances }} as seen
union all
select
    {{ sql.aggregate.keys('seen', group) }},
    {{ sql.select.case(replaced ~ ' < ' ~ expiry, replaced, expiry) if span.width else replaced }} as moment,
    -1 as added
from {{ appearances }} as seen
{% if not span.width %}
where seen.next_moment is not null
{% endif %}
union all
select {{ sql.aggregate.keys('points', group) }}, points.moment, 0 as added
from {{ points | aliased('points') }}
where {{ sql.stacks.among('points', [group.name]) }}
{% endmacro %}

{# The count just before each moment, and just after it. #}
{% macro present(arrivals, group) %}
{% set partition %}{% for key in group.keys %}{{ d.partition('changes.' ~ key.column, key.kind) }}{{ ', ' if not loop.last }}{% endfor %}{% endset %}
{% set before = sql.schemes.before({'adds': true}, 'changes.added', partition, 'changes.moment') %}
select
    {{ d.feature(group.name) }} as feature,
    {{ sql.aggregate.keys('changes', group) }},
    changes.moment,
    {{ before }} as value_count,
    {{ before }} + changes.added as after_value_count
from (
    select {{ sql.aggregate.keys('arrivals', group) }}, arrivals.moment, {{ d.as_double('sum(arrivals.added)') }} as added
    from {{ arrivals | aliased('arrivals') }}
    group by {{ sql.aggregate.keys('arrivals', group) }}, arrivals.moment
) as changes
{% endmacro %}
