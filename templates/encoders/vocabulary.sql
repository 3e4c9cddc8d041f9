{# Vocabularies: which code each category has. `counts` is any table of keys and their row_count. #}

{# The declared order, or else code-point or numeric order, with NULL last. #}
{% macro order(table, keys) %}
{% for key in keys %}
{% set value = table ~ '.' ~ key.column %}
case when {{ value }} is null then 1 else 0 end, {% if key.order %}
case {{ value }}{% for level in key.order %} when {{ sql.values.literal(level) }} then {{ loop.index0 }}{% endfor %} else {{ key.order | length }} end, {% endif %}
{{ value if key.kind in ('integer', 'float') else d.ordered(value) }}{{ ', ' if not loop.last }}
{%- endfor %}
{% endmacro %}

{# CTEs that end in `coded`. Rare categories share the code after the last frequent one.
   max_categories counts the rare bin, and ties go to the earlier value. #}
{% macro coded(counts, keys, min_count, max_categories) %}
{% set by_frequency = 'row_number() over (order by counts.row_count desc, ' ~ sql.vocabulary.order('counts', keys) ~ ')' %}
{% set grouped = min_count or max_categories %}
sorted as (
    select
        {{ sql.select.keys('counts', keys) }},
{% if grouped %}
        case
{% if min_count %}
            when {{ sql.schemes.is_rare('counts.row_count', min_count) }} then 1
{% endif %}
{% if max_categories %}
            when count(*) over () > {{ max_categories }} and {{ by_frequency }} >= {{ max_categories }} then 1
{% endif %}
            else 0
        end as is_rare
{% else %}
        0 as is_rare
{% endif %}
    from {{ counts }} as counts
),

coded as (
    select
        sorted.*,
{% if grouped %}
        case when sorted.is_rare = 1
            then sum(1 - sorted.is_rare) over ()
            else row_number() over (order by sorted.is_rare, {{ sql.vocabulary.order('sorted', keys) }}) - 1
        end as place
{% else %}
        row_number() over (order by {{ sql.vocabulary.order('sorted', keys) }}) - 1 as place
{% endif %}
    from sorted
)
{% endmacro %}

{% macro table(counts, keys, min_count, max_categories) %}
with {{ sql.vocabulary.coded(counts, keys, min_count, max_categories) }}

select {{ sql.select.keys('coded', keys) }}, coded.is_rare, {{ d.as_integer('coded.place') }} as code
from coded
{% endmacro %}

{# Old codes stay. A new category joins the rare bin if there is one, and otherwise takes the next code. #}
{% macro extended(previous, counts, keys) %}
with ends as (
    select max(case when known.is_rare = 1 then known.code end) as rare_code, max(known.code) as last_code
    from {{ previous }} as known
)

select {{ sql.select.keys('known', keys) }}, known.is_rare, known.code
from {{ previous }} as known
union all
select
    {{ sql.select.keys('counts', keys) }},
    case when ends.rare_code is null then 0 else 1 end,
    {{ d.as_integer('coalesce(ends.rare_code, ends.last_code + row_number() over (order by ' ~ sql.vocabulary.order('counts', keys) ~ '))') }}
from {{ counts }} as counts
cross join ends
left join {{ previous }} as known
{% for key in keys %}
    {{ 'on' if loop.first else '    and' }} {{ sql.select.match(key, 'counts.' ~ key.column, 'known.' ~ key.column) }}
{% endfor %}
where known.code is null
{{ d.after_left_join }}
{% endmacro %}

{# The number of frequent categories, and whether any is rare. `ctes` are any that `counts` needs: SQL Server and
   Redshift allow no WITH inside another. #}
{% macro size(counts, keys, min_count, max_categories, ctes='') %}
with {{ ctes ~ ',\n\n' if ctes }}{{ sql.vocabulary.coded(counts, keys, min_count, max_categories) }}

select sum(1 - sorted.is_rare) as frequent, max(sorted.is_rare) as has_rare
from sorted
{% endmacro %}

{% macro frequent(counts, keys, min_count, max_categories, ctes='') %}
with {{ ctes ~ ',\n\n' if ctes }}{{ sql.vocabulary.coded(counts, keys, min_count, max_categories) }}

select {{ sql.vocabulary.spelled('coded', keys) }}
from coded
where coded.is_rare = 0
order by coded.place
{% endmacro %}

{% macro spelled(table, keys) %}
{% for key in keys %}
{% set value = table ~ '.' ~ key.column %}
{{ value if key.kind in ('integer', 'float') else d.spelling(value) }} as {{ key.column }}{{ ', ' if not loop.last }}
{%- endfor %}
{% endmacro %}

{# The code of a category in a vocabulary that is frozen into the SQL. Any other that was `seen` in training is rare. #}
{% macro listed(keys, categories, seen=none) %}
case
{% for category in categories %}
            when {{ sql.values.equal(keys, category) }} then {{ loop.index0 }}
{% endfor %}
{% if seen %}
            when {{ seen }} then {{ categories | length }}
{% endif %}
            else -1
        end
{% endmacro %}
