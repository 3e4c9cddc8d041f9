{# New rows, compared with the categories that a model knows. `column` is a new_rows.Known. #}

{# What follows FROM for about `most` of the `rows`: evenly spaced ones if they have a position, and otherwise any. #}
{% macro sample(table, position, rows, most) %}
{% set stride = rows // most // 2 * 2 + 1 %}
{{ table }} as source
{% if position and stride > 1 %}
where {{ d.mod(position, stride) }} = 0
{% elif rows > most and not position %}
{{ d.any_rows(most) }}
{% endif %}
{% endmacro %}

{# A sample of the rows' keys, and `known.row_count` where the model has the key. #}
{% macro compared(sample, column) %}
from (select {{ column.value }} as category from {{ sample }}) as fresh
left join {{ column.table }} as known
    on {{ d.same('fresh.category', 'known.category', column.kind) }}
{% endmacro %}

{# Each value that training had in one key of `stats`, with its number of rows. #}
{% macro known(stats, key, size, is_crossed) %}
{% if is_crossed %}
(select stats.{{ key }} as category, sum(stats.{{ size }}) as row_count from {{ stats }} as stats group by stats.{{ key }})
{% else %}
(select stats.{{ key }} as category, stats.{{ size }} as row_count from {{ stats }} as stats)
{% endif %}
{% endmacro %}

{# For each column: the rows, those with a value, and those that are unseen. #}
{% macro unseen(sample, columns) %}
{% for column in columns %}
{{ 'union all' if not loop.first }}
select
    {{ loop.index0 }} as place,
    {{ d.count('*') }} as row_total,
    {{ d.count('fresh.category') }} as present,
    {{ sql.survey.rows_where('known.row_count is null') }} as unseen
{{ sql.new_rows.compared(sample, column) }}
{{ d.query_settings }}
{% endfor %}
{% endmacro %}

{% macro commonest_unseen(sample, column, most) %}
select {{ d.spelling('fresh.category') }} as spelled, {{ d.count('*') }} as row_total
{{ sql.new_rows.compared(sample, column) }}
where known.row_count is null and fresh.category is not null
group by fresh.category
order by 2 desc, 1
{{ d.limit(most) }}
{{ d.query_settings }}
{% endmacro %}

{# The known values that are one of these spellings, but for letter case and outer spaces. #}
{% macro spelled_like(column, spellings) %}
select {{ d.spelling('known.category') }} as spelled
from {{ column.table }} as known
where lower({{ d.trim(d.spelling('known.category')) }}) in ({% for each in spellings %}{{ d.text(each) }}{{ ', ' if not loop.last }}{% endfor %})
{% endmacro %}

{# The training rows, and those that were alone with their value: the share of unseen values to expect. #}
{% macro lone(column) %}
select sum(known.row_count) as row_total, {{ sql.survey.rows_where('known.row_count = 1') }} as lone_rows
from {{ column.table }} as known
{% endmacro %}

{# The number of values; and for text, how it spells true and false, how many values end in .0, and its first value. #}
{% macro habits(column) %}
{% set text = d.spelling('known.category') %}
select
    {{ d.count('known.category') }} as value_count{{ ',' if column.kind == 'text' }}
{% if column.kind == 'text' %}
{% for word in ('true', 'false') %}
    max(case when lower({{ text }}) = '{{ word }}' then {{ text }} end) as spelled_{{ word }},
{% endfor %}
    {{ sql.survey.rows_where(text ~ " like '%.0'") }} as padded,
    min({{ text }}) as first_value
{% endif %}
from {{ column.table }} as known
{% endmacro %}

{# The number of values that the new rows hold more or less often than the training rows did. #}
{% macro differences(table, column) %}
select {{ d.count('*') }} as value_count
from (select {{ column.value }} as category, {{ d.count('*') }} as row_count from {{ table }} as source group by {{ column.value }}) as fresh
left join {{ column.table }} as known
    on {{ d.same('fresh.category', 'known.category', column.kind) }}
where fresh.row_count <> coalesce(known.row_count, 0)
{{ d.query_settings }}
{% endmacro %}
