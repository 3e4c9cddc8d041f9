{# Crossed random effects by backfitting. Each step refits one column's effects to what the others leave unexplained.
   Several fits run side by side, a column each: one on all rows, and one without each fold. #}

{# The label, or NULL on the rows that a fit leaves out. #}
{% macro seen(value, fold, fit) %}
{{ value if fit.without is none else 'case when ' ~ fold ~ ' <> ' ~ sql.values.literal(fit.without) ~ ' then ' ~ value ~ ' end' }}
{% endmacro %}

{% macro means(rows, fits) %}
select
{% for fit in fits %}
    {{ sql.sums.ratio(sql.sums.total(fit.total), sql.sums.total(fit.n)) }} as mean{{ fit.suffix }}{{ ',' if not loop.last }}
{% endfor %}
from {{ rows }} as prepared
{% endmacro %}

{# effect = sum(residual) / (n + m), with m estimated on the residual; 0 where m is infinite. #}
{% macro step(rows, means, keys, others, fits, weight, stats, terms, counts) %}
with residuals as (
    select
{% for key in keys %}
        prepared.{{ key.value }} as {{ key.column }},
{% endfor %}
{% if weight %}
        prepared.{{ weight }} as weight,
{% endif %}
{% for fit in fits %}
        {{ fit.total.of }} - means.mean{{ fit.suffix }}
{% for other in others %}
            - {{ other.name }}.effect{{ fit.suffix }}
{% endfor %}
            as residual{{ fit.suffix }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ rows }} as prepared
    cross join {{ means }} as means
{% for other in others %}
    {{ sql.select.join(other, 'prepared') }}
{% endfor %}
{% if d.fence %}
    {{ d.fence }}
{% endif %}
),

categories as (
    select
        {{ sql.select.keys('residuals', keys) }},
{% for name, total in stats.items() %}
        {{ total }} as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
    from residuals
    group by {{ sql.select.keys('residuals', keys) }}
),

{{ sql.schemes.across_all('categories', terms) }},

{{ sql.smoothing.estimate((), fits | map(attribute='suffix') | list, counts) }}

select
    {{ sql.select.keys('categories', keys) }},
{% for fit in fits %}
{% set x = fit.suffix %}
    {{ sql.formulas.shrunk('categories.label_count' ~ x, 'categories.label_sum' ~ x, 0, 'smoothing.m' ~ x) }} as effect{{ x }}{{ ',' if not loop.last }}
{% endfor %}
from categories
cross join smoothing
{% endmacro %}

{% macro fitted(effects, keys) %}
select {{ sql.select.keys('effects', keys) }}, effects.effect
from {{ effects }} as effects
{% endmacro %}

{# The effect from the fit that left out the row's fold. #}
{% macro of_fold(lookup, fold, fits) %}
case {{ fold }}
{% for fit in fits if fit.without is not none %}
            when {{ sql.values.literal(fit.without) }} then {{ lookup }}.effect{{ fit.suffix }}
{% endfor %}
        end
{% endmacro %}
