{# What is asked of a source before a plan is compiled for it. #}

{# Every measure in one pass. #}
{% macro measured(table, measures) %}
select
{% for measure in measures %}
    {{ measure }} as measure_{{ loop.index }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as source
{% endmacro %}

{% macro rows_where(condition) %}
{{ d.count('case when ' ~ condition ~ ' then 1 end') }}
{% endmacro %}

{% macro distinct_count(value) %}
{{ d.count('distinct ' ~ value) }}
{% endmacro %}

{# The kind that keeps a decimal's values apart: a double holds any 15 digits. Longer whole numbers are 'wide'. #}
{% macro kind_of_decimal(column) %}
{% set digits = sql.values.digits(column) %}
case
        when {{ sql.survey.rows_where('replace(replace(' ~ digits ~ ", '-', ''), '.', '') like '" ~ '_' * 16 ~ "%'") }} = 0 then 'float'
        when {{ sql.survey.rows_where(digits ~ " like '%.%'") }} > 0 then 'text'
        else 'wide'
    end
{% endmacro %}

{# A column of NaN alone is how a frame holds an empty one, and says nothing of the values to come. #}
{% macro kind_of_float(column) %}
case when {{ d.count(sql.values.number(column, 'float')) }} = 0 then 'text' else 'float' end
{% endmacro %}

{# An enum sorts in its declared order. #}
{% macro levels(table, column) %}
select {{ d.as_text('levels.found') }} as spelled
from (select distinct {{ column }} as found from {{ table }} as source where {{ column }} is not null) as levels
order by levels.found
{% endmacro %}

{# ---- Conditions that find bad rows ---- #}

{# Infinite, or so large that its square would be. #}
{% macro infinite(number) %}
abs({{ number }}) > {{ d.number(1e100) }}
{% endmacro %}

{# How engines spell a list of several items. #}
{% macro is_list(key) %}
{{ d.substring(d.spelling(key), 1, 1) }} = '[' and {{ d.spelling(key) }} like '%,%]'
{% endmacro %}

{# So small that its square would be 0. #}
{% macro tiny(number) %}
({{ number }} > 0 and {{ number }} < {{ d.number(1e-100) }})
{% endmacro %}

{% macro negative(number) %}
{{ number }} < 0
{% endmacro %}

{% macro is_not(condition) %}
not ({{ condition }})
{% endmacro %}

{% macro outside(key, values) %}
not ({{ sql.values.among(key, values) }})
{% endmacro %}

{# The first rows that meet a condition: the value, and the row's position where it has one. #}
{% macro offenders(table, condition, value, position=none) %}
select {{ value }} as found{{ ', ' ~ position ~ ' as place' if position }}
from {{ table }} as source
where {{ condition }}
order by {{ position or value }}
{{ d.limit(5) }}
{% endmacro %}

{# Raises an error with the message of the first of `faults`, which are (a condition on aggregates, a message). #}
{% macro stop_at_fault(table, faults) %}
{% set first %}
case
{% for condition, message in faults %}
    when {{ condition }} then {{ d.text(message) }}
{% endfor %}
end
{%- endset %}
{{ d.fail(first, table) }}
{% endmacro %}

{% macro repeats(key) %}
{{ d.count(key) }} - {{ sql.survey.distinct_count(key) }}
{% endmacro %}

{# The values of a key with their weight, commonest first. #}
{% macro tally(table, key, kind, most) %}
select {{ sql.values.spelled('tally.found', kind) }} as spelled, tally.row_count
from (
    select {{ key }} as found, {{ d.count('*') }} as row_count
    from {{ table }} as source
    group by {{ key }}
) as tally
where tally.found is not null
order by tally.row_count desc, tally.found
{{ d.limit(most) }}
{% endmacro %}

{# Keys and their row_count, as a stack of one feature. #}
{% macro counts(table, keys, weight) %}
select
    {{ d.text('') }} as feature,
{% for key in keys %}
    {{ key.value }} as {{ key.column }},
{% endfor %}
    {{ 'sum(' ~ weight ~ ')' if weight else d.count('*') }} as row_count
from {{ table }} as source
group by {{ keys | join(', ', attribute='value') }}
{% endmacro %}
