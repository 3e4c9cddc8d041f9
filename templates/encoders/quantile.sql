{# Weighted quantiles of the target, for each category and, given the `folds`, from the other folds.

   Lay the sorted targets along a line, each as long as its weight. The quantile q of total weight n is their mean
   over [h, h + u), where h = (n - u) q, and u is what one row weighs. For whole weights this is linear interpolation
   between order statistics. #}

{% macro labels(rows, keys, label, measures, values, folds) %}
{% set label = 'stacked.' ~ label %}
{% set grouped = ', folds.fold, folds.scale' if folds else '' %}
select
    {{ sql.select.keys('stacked', keys, aliased=true) }}{{ ', folds.fold as fold, folds.scale as scale' if folds }},
{% for measure in measures %}
    {{ sql.stacks.aggregate(measure, values[loop.index0]) }} as {{ measure.name }},
{% endfor %}
    {{ label }} as label
from {{ rows | aliased('stacked') }}
{% if folds %}
cross join {{ folds | aliased('folds') }}
{% endif %}
where {{ label }} is not null{{ ' and (folds.fold is null or folds.fold <> stacked.fold)' if folds }}
group by {{ sql.select.keys('stacked', keys) }}{{ grouped }}, {{ label }}
{% endmacro %}

{% macro ranked(labels, keys, measures) %}
{% set partition = 'partition by ' ~ sql.select.keys('labels', keys, partition=true) %}
select
    labels.*,
{% for measure in measures %}
    sum(labels.{{ measure.name }}) over ({{ partition }}) as all_{{ measure.name }},
{% endfor %}
    sum(labels.label_count) over ({{ partition }} order by labels.label rows between unbounded preceding and current row) as reach
from {{ labels | aliased('labels') }}
{% endmacro %}

{% macro only(ranked, keys, measures, condition) %}
select {{ sql.select.keys('ranked', keys) }}, ranked.{{ measures | join(', ranked.', attribute='name') }}, ranked.label
from {{ ranked | aliased('ranked') }}
where {{ condition }}
{% endmacro %}

{% macro quantiles(ranked, keys, quantiles, u) %}
select
    {{ sql.select.keys('ranked', keys) }},
{% for name, q in quantiles.items() %}
{% set h = '(ranked.all_label_count - ' ~ u ~ ') * ' ~ d.number(q) %}
{% set overlap = d.least(['ranked.reach', h ~ ' + ' ~ u]) ~ ' - ' ~ d.greatest(['ranked.reach - ranked.label_count', h]) %}
    sum(ranked.label * {{ d.greatest([overlap, 0]) }})
        / nullif(sum({{ d.greatest([overlap, 0]) }}), 0) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ ranked | aliased('ranked') }}
group by {{ sql.select.keys('ranked', keys) }}
{% endmacro %}
