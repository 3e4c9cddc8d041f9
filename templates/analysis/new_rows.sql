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

{% macro fresh(values, sample) %}
select {% for name, value in values.items() %}{{ value }} as {{ name }}{{ ', ' if not loop.last }}{% endfor %}

from {{ sample }}
{% endmacro %}

{# The known values of some columns as a stack: of those that are features, and of one that is a part of a cross. #}
{% macro alone(stats, features, keys) %}
select {{ sql.select.keys('stats', keys) }}
from {{ stats | aliased('stats') }}
where {{ sql.stacks.among('stats', features) }}
{% endmacro %}

{% macro crossed(group, keys, known) %}
select {{ d.feature(group.name) }} as feature
{%- for key in keys %}, {{ 'known.category' if key.column == group.keys[0].column else sql.stacks.no_key(key.kind) }} as {{ key.column }}{% endfor %}

from {{ known }} as known
{% endmacro %}

{# For each feature: the rows, those with a value, and those that are unseen. #}
{% macro unseen(stacked, known, keys) %}
select
    {{ d.spelling('stacked.feature') }} as spelled,
    {{ d.count('*') }} as row_total,
    {% for key in keys %}{{ d.count('stacked.' ~ key.column) }}{{ ' + ' if not loop.last }}{% endfor %} as present,
    {{ d.count('*') }} - {{ d.count('known.feature') }} as unseen
from {{ stacked | aliased('stacked') }}
left join {{ known | aliased('known') }}
    on {{ sql.select.same_keys('known', 'stacked', keys) }}
group by stacked.feature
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
