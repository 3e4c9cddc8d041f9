{# Formulas: an encoded value from what a row sees. They know nothing of schemes or engines.

   n, s: the category's weight and target sum, 0 when it has no visible rows.   mu: the prior.
   p, q: its positives and negatives.   all_p, all_q: those of all rows.   a: the regularization. #}

{# (s + m mu) / (n + m): the mean, with m more rows at the prior. The prior itself if n + m is 0, or m is NULL. #}
{% macro shrunk(n, s, mu, m) %}
coalesce(({{ s }} + {{ m }} * {{ mu }}) / nullif({{ n }} + {{ m }}, 0), {{ mu }})
{% endmacro %}

{# The mean weighs 1 / (1 + exp(-(n - k) / f)), and the prior the rest. The exponent is bounded, as engines raise on
   overflow and underflow. #}
{% macro sigmoid(n, s, mu, k, f) %}
{% set exponent = d.least([d.greatest(['(' ~ d.number(k) ~ ' - ' ~ n ~ ') / ' ~ d.number(f), -100]), 100]) %}
({{ mu }} + coalesce(({{ s }} / nullif({{ n }}, 0) - {{ mu }}) / (1 + {{ d.exp(exponent) }}), 0))
{% endmacro %}

{% macro centered(value, mu) %}
({{ value }} - {{ mu }})
{% endmacro %}

{# A count as it is, as a share of the total (0 of 0 is 0), or as ln(1 + count). #}
{% macro scaled(count, scale, total=none) %}
{% if scale == 'frequency' %}
coalesce({{ count }} / nullif({{ total }}, 0), 0)
{% elif scale == 'log' %}
{{ d.ln('1 + ' ~ count) }}
{% else %}
{{ count }}
{% endif %}
{% endmacro %}

{# Weight of evidence, ln(((p + a) / (P + 2a)) / ((q + a) / (Q + 2a))); 0 without visible rows. As a > 0 it is finite. #}
{% macro woe(n, p, all_n, all_p, a) %}
{% set positives = '(' ~ p ~ ' + ' ~ d.number(a) ~ ') / (' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ')' %}
{% set negatives = '(' ~ n ~ ' - ' ~ p ~ ' + ' ~ d.number(a) ~ ') / (' ~ all_n ~ ' - ' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ')' %}
case when {{ n }} > 0 then {{ d.ln(positives ~ ' / (' ~ negatives ~ ')') }} else 0 end
{% endmacro %}

{# Information value: the sum over categories of (p / P - q / Q) * woe. #}
{% macro information(stats, totals, labels, a) %}
select
{% for label in labels %}
{% set n, p, all_n, all_p = 'stats.label_count', 'stats.' ~ label.total, 'totals.label_count', 'totals.' ~ label.total %}
    sum(
        ({{ p }} / nullif({{ all_p }}, 0) - ({{ n }} - {{ p }}) / nullif({{ all_n }} - {{ all_p }}, 0))
        * {{ sql.formulas.woe(n, p, all_n, all_p, a) }}
    ) as information_value{{ label.suffix }}{{ ',' if not loop.last }}
{% endfor %}
from {{ stats }} as stats
cross join {{ totals }} as totals
{% endmacro %}

{# ---- Bin counting ---- #}

{% macro not_below_zero(count) %}
{{ d.greatest([count, 0]) }}
{% endmacro %}

{# A count-min sketch only ever over-counts, so its smallest count is its best. #}
{% macro smallest(counts) %}
{{ d.least(counts) if counts | length > 1 else counts[0] }}
{% endmacro %}

{# p / (p + q), or that of all rows when the category has none. #}
{% macro share(p, q, all_p, all_q) %}
coalesce({{ p }} / nullif({{ p }} + {{ q }}, 0), {{ all_p }} / nullif({{ all_p }} + {{ all_q }}, 0))
{% endmacro %}

{# (p + a) / (q + a); NULL if a = 0 leaves it undefined. #}
{% macro odds(p, q, a) %}
({{ p }} + {{ d.number(a) }}) / nullif({{ q }} + {{ d.number(a) }}, 0)
{% endmacro %}

{# The category's odds over those of all other rows. `unit` turns the category's counts into the units of theirs. #}
{% macro odds_ratio(p, q, all_p, all_q, a, unit=none) %}
{% set own_p, own_q = sql.sums.times(p, unit), sql.sums.times(q, unit) %}
{% set others = sql.formulas.odds(d.greatest([all_p ~ ' - ' ~ own_p, 0]), d.greatest([all_q ~ ' - ' ~ own_q, 0]), a) %}
{{ sql.formulas.odds(p, q, a) }} / nullif({{ others }}, 0)
{% endmacro %}

{% macro log(value) %}
{{ d.ln('nullif(' ~ value ~ ', 0)') }}
{% endmacro %}

{# A quantile is shrunk as a mean is: as if it were the mean of the category's n rows. #}
{% macro as_sum(n, value) %}
coalesce({{ n }} * {{ value }}, 0)
{% endmacro %}
