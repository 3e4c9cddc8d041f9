{# smoothing: auto. A one-way random-effects estimate from N rows in k categories, whose means are a:

       SSB = sum of n * (a - mu)^2                        SSW = the sum of squares within categories
       W = (SSW + 10 * (SSW + SSB) / (N - 1)) / (N - k + 10)
       B = (SSB / (k - 1) - W) / ((N - sum(n^2) / N) / (k - 1))
       m = W / B

   The 10s pull W toward the total variance, which keeps m from collapsing to 0 on near-unique columns.
   m is NULL, meaning infinite, when B <= 0, k = 1 or k = N. Counts that average below 1 are rescaled to average 1. #}

{% macro spread(summed, keys, suffixes, rescaled) %}
select
{% if keys %}
    {{ keys | join(', ') }},
{% endif %}
{% for x in suffixes %}
{% set n = 'nullif(weight' ~ x ~ ', 0)' %}
{% set rescale = d.greatest(['coalesce(row_total' ~ x ~ ' / ' ~ n ~ ', 1)', 1]) ~ ' * ' if rescaled else '' %}
{% if rescaled %}
    {{ rescale }}1 as rescale{{ x }},
{% endif %}
    categories{{ x }} as k{{ x }},
    {{ rescale }}weight{{ x }} as n{{ x }},
    {{ rescale }}(weight{{ x }} - weight_squares{{ x }} / {{ n }}) as effective_n{{ x }},
    {{ rescale }}(explained{{ x }} - total{{ x }} * total{{ x }} / {{ n }}) as ssb{{ x }},
    {{ rescale }}{{ d.greatest(['squares' ~ x ~ ' - explained' ~ x, 0]) }} as ssw{{ x }}{{ ',' if not loop.last }}
{% endfor %}
from {{ summed }}
{% endmacro %}

{% macro variances(spread, suffixes) %}
select
    spread.*,
{% for x in suffixes %}
    case when k{{ x }} > 1 and n{{ x }} > k{{ x }} + 1e-6
        then (ssw{{ x }} + 10 * (ssw{{ x }} + ssb{{ x }}) / (n{{ x }} - 1)) / (n{{ x }} - k{{ x }} + 10)
    end as w{{ x }}{{ ',' if not loop.last }}
{% endfor %}
from {{ spread | aliased('spread') }}
{% endmacro %}

{% macro m(variances, keys, suffixes, rescaled) %}
select
{% if keys %}
    {{ keys | join(', ') }},
{% endif %}
{% for x in suffixes %}
    case when ssb{{ x }} > (k{{ x }} - 1) * w{{ x }}
        then w{{ x }} * effective_n{{ x }} / (ssb{{ x }} - (k{{ x }} - 1) * w{{ x }}){{ ' / rescale' ~ x if rescaled }}
    end as m{{ x }}{{ ',' if not loop.last }}
{% endfor %}
from {{ variances }}
{% endmacro %}
