{# What `sqlenc init` asks of a source. It runs on every engine. #}

{# Text, exactly as it is; any other kind as the engine holds it. #}
{% macro key(value, kind) %}
{{ value if kind in ('date', 'timestamp') else sql.values.key(value, kind, kind) }}
{% endmacro %}

{% macro has_fraction(number) %}
{{ number }} <> {{ d.rounded(number) }}
{% endmacro %}

{# For text that spells a number. #}
{% macro has_point(value) %}
{{ d.as_text(value) }} like '%.%' and {{ d.as_text(value) }} not like '%.0'
{% endmacro %}

{# Six words or more. #}
{% macro is_prose(value) %}
{{ d.as_text(value) }} like '%_ %_ %_ %_ %_ _%'
{% endmacro %}

{% macro is_gap(value) %}
{{ sql.values.among(sql.values.key(value, 'text', 'text'), ('',) + sql.spellings.missing) }}
{% endmacro %}

{% macro finite(number) %}
case when abs({{ number }}) < 1e50 then {{ number }} end
{% endmacro %}

{% macro centred(number, mean) %}
({{ number }} - {{ d.number(mean) }})
{% endmacro %}

{# The labelled rows, the values of `key` among them, and the label's sum of squares within those values.
   With `classes`, that is summed over an indicator for each class. Without `key`, all rows are one group. #}
{% macro scatter(table, key, label, classes) %}
select sum(grouped.n) as row_count, count(*) as group_count, sum(grouped.squares) as squares
from (
{% if classes %}
    select sum(cells.n) as n, sum(cells.n) - sum(cells.n * cells.n) / sum(cells.n) as squares
    from (
        select labelled.category, {{ d.as_double('count(*)') }} as n
        from {{ sql.profile.labelled(table, key, label) }}
        group by labelled.category, labelled.outcome
    ) as cells
    group by cells.category
{% else %}
    select
        {{ d.as_double('count(*)') }} as n,
        sum(labelled.outcome * labelled.outcome) - sum(labelled.outcome) * avg(labelled.outcome) as squares
    from {{ sql.profile.labelled(table, key, label) }}
    group by labelled.category
{% endif %}
) as grouped
{% endmacro %}

{% macro labelled(table, key, label) %}
(
    select {{ key or 0 }} as category, {{ label }} as outcome
    from {{ table }} as source
    where {{ label }} is not null
) as labelled
{% endmacro %}

{# Over rows that have both: their number, the two variances and the covariance, and the range of `number` where the
   centred label is above 0 and where it is not. #}
{% macro association(table, number, label) %}
select
    count(*) as row_count,
    avg(pairs.x * pairs.x) - avg(pairs.x) * avg(pairs.x) as x_variance,
    avg(pairs.y * pairs.y) - avg(pairs.y) * avg(pairs.y) as y_variance,
    avg(pairs.x * pairs.y) - avg(pairs.x) * avg(pairs.y) as covariance,
    count(case when pairs.y > 0 then 1 end) as rows_above,
    min(case when pairs.y > 0 then pairs.x end) as lowest_above,
    max(case when pairs.y > 0 then pairs.x end) as highest_above,
    min(case when pairs.y <= 0 then pairs.x end) as lowest_below,
    max(case when pairs.y <= 0 then pairs.x end) as highest_below
from (select {{ number }} as x, {{ label }} as y from {{ table }} as source) as pairs
where pairs.x is not null and pairs.y is not null
{% endmacro %}
