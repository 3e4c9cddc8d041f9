{# The figures of a report. Each reads a table of stats once or twice, and returns a few rows however large that is.
   `size` is the column of stats that counts rows, and `labels` the one that counts labelled rows, both without weights. #}

{# The number of categories; then the rows that lack a value, that have a rare one, and that are alone with theirs. #}
{% macro shape(stats, keys, size, rare_below) %}
select
    {{ d.count('*') }} as categories,
    sum(case when {% for key in keys %}{{ ' or ' if not loop.first }}stats.{{ key.column }} is null{% endfor %} then stats.{{ size }} else 0 end) as missing_rows,
    sum(case when stats.{{ size }} < {{ d.number(rare_below) }} then stats.{{ size }} else 0 end) as rare_rows,
    sum(case when stats.{{ size }} = 1 then 1 else 0 end) as lone_rows
from {{ stats }} as stats
{% endmacro %}

{# The target's sum of squares, then for each m what is left of it when each row is predicted from the others.

   About the overall mean, a category of r rows has the sum s and the sum of squares ss. With D = r - 1 + m, row i is
   predicted as (s - y_i) / D, and the squared errors add up to

       (1 + 1 / D)^2 ss - (2 D + 2 - r) s^2 / D^2.

   A category of one row is predicted as the mean, so memorising earns nothing. With weights, each row is taken to
   have its category's average weight; if `cautious`, r is instead the number of rows that the category is worth. #}
{% macro left_out(stats, totals, labels, count, total, squares, ms, cautious) %}
{% set mean = '(totals.' ~ total ~ ' / nullif(totals.' ~ count ~ ', 0))' %}
{% set s = '(stats.' ~ total ~ ' - stats.' ~ count ~ ' * ' ~ mean ~ ')' %}
{% set r = sql.report.effective_rows() if cautious else 'labelled' %}
with sums as (
    select
        stats.{{ labels }} as labelled,
        stats.{{ labels }} * totals.{{ count }} / nullif(totals.{{ labels }} * stats.{{ count }}, 0) as usual,
        {{ s }} * {{ s }} / nullif(stats.{{ count }}, 0) as between_squares,
        stats.{{ squares }} - {{ mean }} * (stats.{{ total }} + {{ s }}) as ss
    from {{ stats }} as stats
    cross join {{ totals }} as totals
    where stats.{{ count }} > 0
),

centred as (
    select {{ r }} as r, between_squares * {{ r }} as s2, ss
    from sums
)

select
    sum(ss) as total_squares,
{% for m in ms %}
{% set D = '(r + ' ~ d.number(m - 1) ~ ')' %}
    sum((({{ D }} + 1) * ({{ D }} + 1) * ss - (2 * {{ D }} + 2 - r) * s2) / ({{ D }} * {{ D }})) as errors_{{ loop.index }}{{ ',' if not loop.last }}
{% endfor %}
from centred
{% endmacro %}

{# The rows that a category of `sums` is worth: (sum of w)^2 / (sum of w^2). A model keeps no sum of w^2, so that is
   estimated, on the view that weight beyond the usual lies in one row. With `usual` the weight of r average rows over
   the category's own, and below 1, it is

       r / (1 + (r - 1) (1 - usual)^2).

   The category itself may be why its rows are heavy, so at least one in 30 counts. Labels that are all the same are so
   under any weights, and count in full. #}
{% macro effective_rows() %}
{% set estimate = 'labelled / (1 + (labelled - 1) * (1 - usual) * (1 - usual))' %}
case
        when usual >= 1 or ss - between_squares <= {{ d.number(1e-9) }} * ss then labelled
        else {{ d.greatest([estimate, 'labelled / 30', 1]) }}
    end
{% endmacro %}

{% macro with_fresh(table, fresh, keys) %}
left join {{ fresh }} as fresh
{% for key in keys %}
    {{ 'on' if loop.first else '    and' }} {{ sql.select.match(key, table ~ '.' ~ key.column, 'fresh.' ~ key.column) }}
{% endfor %}
{% endmacro %}

{# The categories at the given places from the commonest, ties going to the earlier value. #}
{% macro picked(stats, keys, columns, size, places, fresh=none) %}
select
    {{ sql.select.keys('ranked', keys, aliased=true) }},
{% for column in columns %}
    ranked.{{ column }} as {{ column }},
{% endfor %}
    {{ d.as_double('ranked.place') }} as place,
    {{ d.as_double('coalesce(fresh.row_count, 0)' if fresh else '0') }} as fresh_rows
from (
    select stats.*, row_number() over (order by stats.{{ size }} desc, {{ sql.vocabulary.order('stats', keys) }}) as place
    from {{ stats }} as stats
) as ranked
{% if fresh %}
{{ sql.report.with_fresh('ranked', fresh, keys) }}
{% endif %}
where {{ sql.values.among('ranked.place', places) }}
{% endmacro %}

{# The new rows whose category training had. #}
{% macro seen(stats, fresh, keys) %}
select coalesce(sum(fresh.row_count), 0) as seen_rows
from {{ stats }} as stats
{{ sql.report.with_fresh('stats', fresh, keys) }}
{% endmacro %}

{# The number of bins, and the population stability index: the sum over them of (a - b) ln(a / b), where a and b are a
   bin's shares of the training rows and of the new ones. A category with `least` training rows is a bin; all others,
   unseen included, share one. Half a row is added to each count, which keeps the index finite. #}
{% macro drift(stats, fresh, keys, size, least, trained_rows, fresh_rows) %}
{% set a = '((trained_rows + ' ~ d.number(0.5) ~ ') / ' ~ d.number(trained_rows) ~ ')' %}
{% set b = '((fresh_rows + ' ~ d.number(0.5) ~ ') / ' ~ d.number(fresh_rows) ~ ')' %}
with common as (
    select stats.{{ size }} as trained_rows, {{ d.as_double('coalesce(fresh.row_count, 0)') }} as fresh_rows
    from {{ stats }} as stats
    {{ sql.report.with_fresh('stats', fresh, keys) }}
    where stats.{{ size }} >= {{ d.number(least) }}
),

bins as (
    select trained_rows, fresh_rows
    from common
    union all
    select
        {{ d.number(trained_rows) }} - coalesce(sum(common.trained_rows), 0) as trained_rows,
        {{ d.number(fresh_rows) }} - coalesce(sum(common.fresh_rows), 0) as fresh_rows
    from common
)

select {{ d.count('*') }} as bin_count, sum(({{ a }} - {{ b }}) * {{ d.ln(a ~ ' / ' ~ b) }}) as stability
from bins
where trained_rows + fresh_rows > 0
{% endmacro %}
