{# Schemes: the measures that a training row may see, for each category and slot (its fold or time, or the row itself).
   With `after`, each also gives after_<measure>: the same with the slot's own rows. #}

{# ---- Folds ---- #}

{# A category's total less its own fold. Every cell has a total, but PostgreSQL would guess that an inner join of two
   CTEs leaves one row. On coded keys, DuckDB makes an inner join a lookup by position. #}
{% macro other_folds(cells, totals, keys, fold, measures, after, where) %}
select
    {{ sql.select.keys('cells', keys + (fold,), aliased=true) }},
{% for measure in measures if after %}
    stats.{{ measure.name }} as after_{{ measure.name }},
{% endfor %}
{% for measure in measures %}
    stats.{{ measure.name }} - cells.{{ measure.name }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ cells }} as cells
{{ 'inner' if keys and keys[0].tells_feature else 'left' }} join {{ totals }} as stats
    on {{ sql.select.same_keys('stats', 'cells', keys) }}
{{ sql.select.where(where) }}
{% endmacro %}

{# The folds before it and those after. A minimum needs this, and so do weights: in a subtraction, a heavy row would
   wipe out the digits of the light ones. #}
{% macro other_folds_merged(cells, keys, fold, measures, after, where) %}
{% set partition = sql.select.keys('cells', keys, partition=true) %}
select
    {{ sql.select.keys('cells', keys + (fold,)) }},
{% for measure in measures %}
{% set value = 'cells.' ~ measure.name %}
{% if after %}
    {{ sql.stacks.merge(measure, value, 'partition by ' ~ partition) }} as after_{{ measure.name }},
{% endif %}
    {{ sql.stacks.both(measure, sql.schemes.before(measure, value, partition, 'cells.fold'), sql.schemes.before(measure, value, partition, 'cells.fold desc')) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ cells }} as cells
{{ sql.select.where(where) }}
{% endmacro %}

{# Each fold, or `only` one, and NULL for none. The scale is all rows over those that an average row of them sees. #}
{% macro folds(cells, all_rows, fold, scale, only) %}
{% set own = sql.stacks.among('cells', [all_rows]) %}
{% set estimate = 'sum(cells.row_count) over () * cells.n / nullif(sum(cells.row_count * (cells.n - cells.row_count)) over (), 0)' %}
select cells.fold, {{ d.as_double(d.number(scale)) if scale else 'coalesce(' ~ estimate ~ ', 1)' }} as scale
{% if scale %}
from {{ cells | aliased('cells') }}
where {{ own }}{{ ' and cells.fold = ' ~ only if only is not none }}
{% else %}
from (
    select cells.fold, cells.row_count, sum(cells.row_count) over () as n
    from {{ cells | aliased('cells') }}
    where {{ own }}
) as cells
{{ 'where cells.fold = ' ~ only ~ '\n' if only is not none }}
{%- endif %}
union all
select {{ sql.stacks.no_key(fold.kind) }} as fold, {{ d.as_double(1) }} as scale
{% endmacro %}

{# A row, if the rows that meet the condition are not in two folds at least. #}
{% macro one_fold(cells, all_rows, condition) %}
select {{ d.count('*') }} as folds
from {{ cells }} as cells
where {{ sql.stacks.among('cells', [all_rows]) }} and {{ condition }}
having {{ d.count('*') }} < 2
{% endmacro %}

{# ---- Order ---- #}

{# The measure of the earlier rows of a partition. Each has a slot of its own, so the frame leaves out all ties. #}
{% macro before(measure, value, partition, order) %}
{{ sql.stacks.merge(measure, value, 'partition by ' ~ partition ~ ' order by ' ~ order ~ ' rows between unbounded preceding and 1 preceding', true) }}
{% endmacro %}

{# ---- Sums across categories. Each term is a function of one category's `stats`. ---- #}

{% macro summed(stats, slot, terms, where=none, signed=false) %}
select
    {{ sql.select.keys('stats', slot) }},
{% for name, term in terms.items() %}
    sum({{ 'stats.direction * ' if signed }}{{ term }}) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ stats | aliased('stats') }}
{{ 'where ' ~ where ~ '\n' if where }}group by {{ sql.select.keys('stats', slot) }}
{% endmacro %}

{# A slot changes only the categories that it holds, so the cost does not grow with slots times categories. #}
{% macro states(visible, slot, measures, where, totals=none) %}
{% for table, direction, prefix in [(totals, 1, '')][:1 if totals else 0] + [(visible, 1, 'after_'), (visible, -1, '')] %}
{{ 'union all\n' if not loop.first }}select
    {{ sql.select.keys('stats', slot) if table == visible else 'stats.feature, ' ~ sql.stacks.no_key(slot[0].kind) ~ ' as fold' }}, {{ direction }} as direction,
    {%+ for each in measures %}stats.{{ prefix }}{{ each.name }}{{ ' as ' ~ each.name if prefix }}{{ ', ' if not loop.last }}{% endfor %}

from {{ table }} as stats{{ '\nwhere ' ~ where if where }}
{% endfor %}
{% endmacro %}

{% macro less_each_fold(changes, terms) %}
select
    {{ sql.select.own('changes', 'feature') }}, {{ sql.select.own('changes', 'fold') }},
{% for term in terms %}
    overall.{{ term }} - case when changes.fold is null then 0 else changes.{{ term }} end as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
from {{ changes | aliased('changes') }}
left join {{ changes }} as overall on changes.feature = overall.feature and overall.fold is null
{% endmacro %}

{# Without a subtraction, at the cost of a row for each category and fold. #}
{% macro every_fold(totals, visible, folds, keys, measures, where) %}
select
    {{ sql.select.own('stats', 'feature') }}, {{ sql.select.own('folds', 'fold') }}, {{ sql.select.own('folds', 'scale') }},
{% for name in measures | map(attribute='name') %}
    coalesce(visible.{{ name }}, stats.{{ name }}) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ totals }} as stats
cross join {{ folds | aliased('folds') }}
left join {{ visible | aliased('visible') }}
    on folds.fold = visible.fold and {{ sql.select.same_keys('visible', 'stats', keys) }}
{{ sql.select.where(where) }}
{% endmacro %}

{% macro running_sums(changes, order, terms) %}
select
    {{ sql.select.keys('changes', order) }},
{% for term in terms %}
    {{ sql.schemes.before({'adds': true}, 'changes.' ~ term, 'changes.feature', 'changes.' ~ order | join(', changes.', attribute='column')) }} as {{ term }}{{ ',' if not loop.last }}
{% endfor %}
from {{ changes | aliased('changes') }}
{% endmacro %}
