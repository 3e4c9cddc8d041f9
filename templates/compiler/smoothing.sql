{# smoothing: auto. A one-way random-effects estimate from N rows in k categories, whose means are a:

       SSB = sum of n * (a - mu)^2                        SSW = the sum of squares within categories
       W = (SSW + 10 * (SSW + SSB) / (N - 1)) / (N - k + 10)
       B = (SSB / (k - 1) - W) / ((N - sum(n^2) / N) / (k - 1))
       m = W / B

   The 10s pull W toward the total variance, which keeps m from collapsing to 0 on near-unique columns.
   m is NULL, meaning infinite, when B <= 0, k = 1 or k = N. Weights that average below 1 are rescaled to average 1. #}

{# What one category adds to each sum that the estimate needs. With weights, `rows` counts its rows without them. #}
{% set terms = ['categories', 'weight', 'weight_squares', 'total', 'squares', 'explained', 'row_total'] %}

{% macro term(name, n, total, squares, rows=none) %}
{% if name == 'categories' %}
case when {{ rows or n }} > 0 then 1 else 0 end
{% elif name == 'weight_squares' %}
{{ n }} * {{ n }}
{% elif name == 'explained' %}
case when {{ rows ~ ' > 0 and ' if rows }}{{ n }} > 0 then {{ total }} * {{ total }} / {{ n }} else 0 end
{% else %}
{{ {'weight': n, 'total': total, 'squares': squares, 'row_total': rows or ''}[name] }}
{% endif %}
{% endmacro %}

{# CTEs that lead from `summed` to `smoothing`, which has their `keys`, and m<suffix> for each suffix. #}
{% macro estimate(keys, suffixes, weighted) %}
spread as (
    -- The sums of squares between and within categories.
    select
{% for key in keys %}
        {{ key.column }},
{% endfor %}
{% for x in suffixes %}
{% set n = 'nullif(weight' ~ x ~ ', 0)' %}
{% set rescale = d.greatest(['coalesce(row_total' ~ x ~ ' / ' ~ n ~ ', 1)', 1]) ~ ' * ' if weighted else '' %}
{% if weighted %}
        {{ rescale }}1 as rescale{{ x }},
{% endif %}
        categories{{ x }} as k{{ x }},
        {{ rescale }}weight{{ x }} as n{{ x }},
        {{ rescale }}(weight{{ x }} - weight_squares{{ x }} / {{ n }}) as effective_n{{ x }},
        {{ rescale }}(explained{{ x }} - total{{ x }} * total{{ x }} / {{ n }}) as ssb{{ x }},
        {{ rescale }}{{ d.greatest(['squares' ~ x ~ ' - explained' ~ x, 0]) }} as ssw{{ x }}{{ ',' if not loop.last }}
{% endfor %}
    from summed
),

variances as (
    -- The variance within a category; NULL when there is one category, or one row in each.
    select
        spread.*,
{% for x in suffixes %}
        case when k{{ x }} > 1 and n{{ x }} > k{{ x }} + 1e-6
            then (ssw{{ x }} + 10 * (ssw{{ x }} + ssb{{ x }}) / (n{{ x }} - 1)) / (n{{ x }} - k{{ x }} + 10)
        end as w{{ x }}{{ ',' if not loop.last }}
{% endfor %}
    from spread
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
{% for key in keys %}
        {{ key.column }},
{% endfor %}
{% for x in suffixes %}
        case when ssb{{ x }} > (k{{ x }} - 1) * w{{ x }}
            then w{{ x }} * effective_n{{ x }} / (ssb{{ x }} - (k{{ x }} - 1) * w{{ x }}){{ ' / rescale' ~ x if weighted }}
        end as m{{ x }}{{ ',' if not loop.last }}
{% endfor %}
    from variances
)
{% endmacro %}

{% macro table(summed, keys, suffixes, weighted) %}
with {{ summed }},

{{ sql.smoothing.estimate(keys, suffixes, weighted) }}

select * from smoothing
{% endmacro %}
