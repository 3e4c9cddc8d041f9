{# Weighted quantiles of the target, for each key and, if `folds` is given, from the other folds.

   Lay the sorted targets along a line, each as long as its weight. The quantile q of total weight n is their mean
   over [h, h + u), where h = (n - u) q. u is one row: 1, or the average weight if that is less, so that weights which
   sum to 1 work too. For whole weights this is linear interpolation between order statistics.
   Where weights are `relative`, u is what one row's evidence weighs, (sum of w^2) / n.
   With `min_count`, the rare categories are pooled and the result has no key. #}
{% macro table(rows, keys, label, weight, fold, folds, quantiles, min_count, relative, scale, scale_table) %}
{% set slot = (fold,) if fold else () %}
{% set groups = slot if min_count else keys + slot %}
with labels as (
    select
{% for key in keys %}
        {{ key.value }} as {{ key.column }},
{% endfor %}
{% if fold %}
        folds.fold as fold,
{% endif %}
        {{ label }} as label,
{% if relative %}
        sum({{ sql.sums.square(weight) }}) as squares,
{% elif weight %}
        {{ d.count(sql.sums.weighed(weight)) }} as row_total,
{% endif %}
        {{ d.as_double('sum(' ~ weight ~ ')' if weight else d.count('*')) }} as weight
    from {{ rows }} as prepared
{% if fold %}
    cross join {{ folds }} as folds
{% endif %}
    where {{ label }} is not null{{ ' and ' ~ fold.value ~ ' <> folds.fold' if fold }}
    group by {% for key in keys %}{{ key.value }}, {% endfor %}{{ 'folds.fold, ' if fold }}{{ label }}
),

{% if min_count %}
sized as (
{% set over = ' over (' ~ sql.select.partition('labels', keys + slot) ~ ')' %}
{% set n = 'sum(labels.weight)' ~ over %}
    select labels.*, {{ sql.sums.times(sql.sums.effective(n, n, 'sum(labels.squares)' ~ over) if relative else n, scale) }} as category_weight
    from labels
{% if scale_table %}
    cross join {{ scale_table }} as scale
{% endif %}
),

{% endif %}
ranked as (
    select
        seen.*,
{% if relative %}
        sum(seen.squares) over ({{ sql.select.partition('seen', groups) }}) as group_squares,
{% elif weight %}
        sum(seen.row_total) over ({{ sql.select.partition('seen', groups) }}) as group_rows,
{% endif %}
        sum(seen.weight) over ({{ sql.select.partition('seen', groups) }} order by seen.label rows between unbounded preceding and current row) as reach,
        sum(seen.weight) over ({{ sql.select.partition('seen', groups) }}) as n
    from {{ 'sized' if min_count else 'labels' }} as seen
{% if min_count %}
    where {{ sql.schemes.is_rare('seen.category_weight', min_count) }}
{% endif %}
)

select
{% for key in groups %}
    ranked.{{ key.column }} as {{ key.column }},
{% endfor %}
{% for name, q in quantiles.items() %}
{% set u = 'coalesce(ranked.group_squares / nullif(ranked.n, 0), 0)' if relative else d.least(['coalesce(ranked.n / nullif(ranked.group_rows, 0), 0)', 1]) if weight else 1 %}
{% set h = '(ranked.n - ' ~ u ~ ') * ' ~ d.number(q) %}
{% set overlap = d.least(['ranked.reach', h ~ ' + ' ~ u]) ~ ' - ' ~ d.greatest(['ranked.reach - ranked.weight', h]) %}
    sum(ranked.label * {{ d.greatest([overlap, 0]) }})
        / nullif(sum({{ d.greatest([overlap, 0]) }}), 0) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from ranked
{% if groups %}
group by {{ sql.select.keys('ranked', groups) }}
{% endif %}
{% endmacro %}
