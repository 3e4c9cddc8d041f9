{# Isotonic regression without a loop. With mean(j..k) the weighted mean of the categories from j to k, category i gets

       up:   max over j <= i of min over k >= i of mean(j..k)
       down: min over j <= i of max over k >= i of mean(j..k)

   Every i chooses among the same numbers, so the result is in order even after rounding. Odds rise with their mean, so
   they can stand in its place. `x` is the suffix of an outcome's columns. #}

{% set extremes = {'up': ('min', 'max'), 'down': ('max', 'min')} %}

{# A category's place among its feature's levels, or 0 where values sort themselves; NULL if it has none. #}
{% macro level(orders) %}
case
{% for feature, key, levels in orders %}
        when {{ sql.stacks.among('stats', [feature]) }} {% if levels %}then case stats.{{ key }}
{% for level in levels %}
            when {{ sql.values.literal(level) }} then {{ loop.index }}
{% endfor %}
        end
{% else %}and stats.{{ key }} is not null then 0
{% endif %}
{% endfor %}
    end
{% endmacro %}

{% macro ordered(totals, level, folds) %}
select stats.*{{ ', folds.fold as fold' if folds }}
from (
    select stats.*, {{ level }} as ordinal
    from {{ totals | aliased('stats') }}
) as stats
{% if folds %}
cross join {{ folds | aliased('folds') }}
{% endif %}
where stats.ordinal is not null
{% endmacro %}

{% macro places(means, slot, keys) %}
{% set series = sql.select.keys('means', slot) %}
select
    means.*,
    {{ d.as_integer('dense_rank() over (order by ' ~ series ~ ')') }} as series,
    {{ d.as_integer('row_number() over (order by ' ~ series ~ ', means.ordinal, ' ~ sql.vocabulary.order('means', keys) ~ ')') }} as place,
    count(*) over (partition by {{ sql.select.keys('means', slot, partition=true) }}) as categories
from {{ means | aliased('means') }}
where means.weight > 0
{% endmacro %}

{# Each sum starts at the span's own beginning: a difference of running sums would lose a light category's digits.
   A series of more than `most` categories is skipped, and a check then refuses it. #}
{% macro spans(places, suffixes, has_odds, most) %}
{% set so_far = 'over (partition by starts.place order by ends.place rows between unbounded preceding and current row)' %}
select
    starts.place as first_place,
    ends.place as last_place,
{% for x in suffixes %}
    sum(ends.weight * ends.mean{{ x }}) {{ so_far }}
        / sum(ends.weight{{ ' * ends.complement' ~ x if has_odds }}) {{ so_far }} as pooled{{ x }}{{ ',' if not loop.last }}
{% endfor %}
from {{ places }} as starts
inner join {{ places }} as ends on starts.series = ends.series
where ends.place >= starts.place and starts.categories <= {{ most }}
{% endmacro %}

{% macro bounds(spans, suffixes, ways) %}
select
{% for x in suffixes %}
{% for way in ways %}
    {{ extremes[way][0] }}(spans.pooled{{ x }}) over (
        partition by spans.first_place order by spans.last_place desc rows between unbounded preceding and current row
    ) as {{ way }}_bound{{ x }},
{% endfor %}
{% endfor %}
    spans.last_place
from {{ spans | aliased('spans') }}
{% endmacro %}

{% macro fits(bounds, suffixes, ways) %}
select
{% for x in suffixes %}
{% for way in ways %}
    {{ extremes[way][1] }}(bounds.{{ way }}_bound{{ x }}) as {{ way }}_fit{{ x }},
{% endfor %}
{% endfor %}
    bounds.last_place
from {{ bounds | aliased('bounds') }}
group by bounds.last_place
{% endmacro %}

{# A series' weighted sum of squared changes to its means. #}
{% macro error(fit, mean, has_odds) %}
{% set change = '(' ~ fit ~ (' / (1 + ' ~ fit ~ ')' if has_odds else '') ~ ' - ' ~ mean ~ ')' %}
sum(places.weight * {{ change }} * {{ change }}) over (partition by places.series)
{% endmacro %}

{# auto goes down only if that changes the means less. The margin keeps rounding from deciding a tie. #}
{% macro chosen(places, fits, keys, suffixes, direction, has_odds) %}
select
    {{ sql.select.keys('places', keys, aliased=true) }},
{% for x in suffixes %}
{% if direction == 'auto' %}
    case
        when {{ sql.monotonic.error('fits.down_fit' ~ x, 'places.mean' ~ x, has_odds) }}
            < {{ d.number(1 - 1e-9) }} * {{ sql.monotonic.error('fits.up_fit' ~ x, 'places.mean' ~ x, has_odds) }}
        then fits.down_fit{{ x }}
        else fits.up_fit{{ x }}
    end as pooled{{ x }}{{ ',' if not loop.last }}
{% else %}
    fits.{{ direction }}_fit{{ x }} as pooled{{ x }}{{ ',' if not loop.last }}
{% endif %}
{% endfor %}
from {{ places | aliased('places') }}
inner join {{ fits | aliased('fits') }} on places.place = fits.last_place
{% endmacro %}

{% macro too_many(totals, features, keys, most) %}
select {{ d.spelling('stats.feature') }} as spelled
from {{ totals | aliased('stats') }}
where {{ sql.stacks.among('stats', features) }}
    and (stats.{{ keys | join(' is not null or stats.', attribute='column') }} is not null)
group by stats.feature
having count(*) > {{ most }}
{% endmacro %}
