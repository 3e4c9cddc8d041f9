{# Vocabularies: which code each category has. `counts` is any stack of keys and their row_count. #}

{# The declared order, or else code-point or numeric order, with NULL last. #}
{% macro order(table, keys, direction='') %}
{% for key in keys %}
{% set value = table ~ '.' ~ key.column %}
case when {{ value }} is null then 1 else 0 end{{ direction }}, {% if key.order %}
case {{ value }}{% for level in key.order %} when {{ sql.values.literal(level) }} then {{ loop.index0 }}{% endfor %} else {{ key.order | length }} end{{ direction }}, {% endif %}
{{ value if key.kind in ('integer', 'float') else d.ordered(value) }}{{ direction }}{{ ', ' if not loop.last }}
{%- endfor %}
{% endmacro %}

{# max_categories counts the rare bin, and ties go to the earlier value. The margin keeps a sum of fractional weights
   that should equal min_count from falling just short of it. #}
{% macro ranked(counts, keys, min_count, max_categories, where) %}
select
    {{ sql.select.keys('counts', keys) }},
{% if min_count or max_categories %}
    case
{% if min_count %}
        when counts.row_count < {{ d.number(min_count - 1e-9) }} then 1
{% endif %}
{% if max_categories %}
        when count(*) over (partition by counts.feature) > {{ max_categories }}
            and row_number() over (partition by counts.feature order by counts.row_count desc, {{ sql.vocabulary.order('counts', keys, ' asc') }}) >= {{ max_categories }} then 1
{% endif %}
        else 0
    end as is_rare
{% else %}
    0 as is_rare
{% endif %}
from {{ counts | aliased('counts') }}
{{ sql.select.where(where) }}
{% endmacro %}

{# Rare categories share the code after the last frequent one. #}
{% macro coded(ranked, keys) %}
{% set place = 'row_number() over (partition by ranked.feature order by ranked.is_rare, ' ~ sql.vocabulary.order('ranked', keys) ~ ') - 1' %}
select
    {{ sql.select.keys('ranked', keys) }}, ranked.is_rare,
    {{ d.as_integer(sql.select.case('ranked.is_rare = 1', 'sum(1 - ranked.is_rare) over (partition by ranked.feature)', place)) }} as code
from {{ ranked | aliased('ranked') }}
{% endmacro %}

{# Old codes stay. A new category joins the rare bin if there is one, and otherwise takes the next code. #}
{% macro extended(known, counts, keys) %}
{% set next = 'ends.last_code + row_number() over (partition by counts.feature order by ' ~ sql.vocabulary.order('counts', keys) ~ ')' %}
select {{ sql.select.keys('known', keys) }}, known.is_rare, known.code
from {{ known | aliased('known') }}
union all
select
    {{ sql.select.keys('counts', keys) }},
    case when ends.rare_code is null then 0 else 1 end,
    {{ d.as_integer('coalesce(ends.rare_code, ' ~ next ~ ')') }}
from {{ counts }} as counts
inner join (
    select feature, max(case when is_rare = 1 then code end) as rare_code, max(code) as last_code
    from {{ known }}
    group by feature
) as ends on ends.feature = counts.feature
left join {{ known | aliased('known') }}
    on {{ sql.select.same_keys('known', 'counts', keys) }}
where known.code is null
{% endmacro %}

{# The number of frequent categories, and whether any is rare. #}
{% macro size(codes) %}
select sum(1 - is_rare) as frequent, max(is_rare) as has_rare from {{ codes }}
{% endmacro %}

{% macro frequent(codes, keys) %}
select {% for key in keys %}{{ sql.values.spelled('codes.' ~ key.column, key.kind) }} as key_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %}

from {{ codes | aliased('codes') }}
where codes.is_rare = 0
order by codes.code
{% endmacro %}

{# The code of a category in a vocabulary that is frozen into the SQL. Any other that was `seen` in training is rare. #}
{% macro listed(keys, categories, seen=none) %}
{% set is_simple = categories and not (seen or keys[1:] or none in categories | map('first')) %}
case{{ ' ' ~ keys[0] if is_simple }}
{% for category in categories %}
        when {{ sql.values.literal(category[0]) if is_simple else sql.values.equal(keys, category) }} then {{ loop.index0 }}
{% endfor %}
{% if seen or not categories %}
        when {{ seen or '1 = 0' }} then {{ categories | length }}
{% endif %}
        else -1
    end
{% endmacro %}
