{# The ids that a model has counted. #}

{# An id that comes again is held with its new labels. #}
{% macro with_previous(batch, previous, columns) %}
select {% for name in columns %}earlier.{{ name }} as {{ name }}{{ ', ' if not loop.last }}{% endfor %}

from {{ previous }} as earlier
left join {{ batch | aliased('batch') }} on batch.row_id = earlier.row_id
where batch.row_id is null
union all
{{ sql.select.picked(batch, columns) }}
{% endmacro %}

{# Engines spell fractions differently, so one is hashed to six decimals. A huge one has none. #}
{% macro millionths(number) %}
case
    when abs({{ number }}) < 1e12 then {{ d.as_integer('floor(' ~ number ~ ' * 1e6)') }}
    when abs({{ number }}) < 1e18 then {{ d.as_integer('floor(' ~ number ~ ')') }}
end
{% endmacro %}

{# Of (key, kind). #}
{% macro digest(parts) %}
{% set texts = [] %}
{% for key, kind in parts %}
{% set whole = sql.ids.millionths(key) if kind == 'float' else key %}
{% set text = d.as_text(whole) if kind in ('integer', 'float') else d.spelling(key) %}
{% set _ = texts.append('coalesce(' ~ d.concat([d.text('|'), text]) ~ ', ' ~ d.text('!') ~ ')') %}
{% endfor %}
{% for some in texts | batch(50) %}
{{ '+ ' if not loop.first }}{{ d.mod(d.md5_60(d.concat(some) if some[1:] else some[0]), 2 ** 50) }}
{% endfor %}
{% endmacro %}

{% macro since(ids, depth) %}
select ids.*
from {{ ids }} as ids
where ids.moment > (select max(latest.moment) from {{ ids }} as latest) - {{ d.number(depth) }}
{% endmacro %}

{% macro overlap(table, ids, id, labels, digest) %}
{% set changes = [] %}
{% for name in labels %}
{% set _ = changes.append('coalesce(batch.' ~ name ~ ', 1e300) <> coalesce(ids.' ~ name ~ ', 1e300)') %}
{% endfor %}
select
    {{ d.count('*') }} as counted,
    {{ sql.survey.rows_where(changes | join(' or ') or '1 = 0') }} as changed,
    {{ sql.survey.rows_where('batch.digest <> ids.digest') }} as moved
from {{ ids }} as ids
inner join (
    select {{ id }} as row_id, {{ digest }} as digest{% for name, label in labels.items() %}, {{ label }} as {{ name }}{% endfor %}

    from {{ table }} as source
) as batch on batch.row_id = ids.row_id
{% endmacro %}

{# `labels` are (its name here, its SQL, its column of `ids`). #}
{% macro signed(table, ids, id, columns, labels, sign) %}
{% for is_old in (false, true) %}
{{ 'union all\n' if is_old }}select
{% for name in columns %}
    {{ sql.values.column(name) }} as {{ d.quote(name) }},
{% endfor %}
{% for name, label, held in labels %}
    {{ d.as_double('ids.' ~ held if is_old else label) }} as {{ d.quote(name) }},
{% endfor %}
    {{ d.as_double(-1 if is_old else 1) }} as {{ d.quote(sign) }}
from {{ table }} as source
{% endfor %}
inner join {{ ids }} as ids on ids.row_id = {{ id }}
{% endmacro %}

{# A number that follows the sums of a stack, and which categories they belong to, for each feature and measure. Each
   key has a factor of its own, so that the crosses (2, 0) and (0, 1) differ. #}
{% macro fingerprint(stack, keys, measures) %}
{% set p, terms = 2147483647, [] %}
{% for key in keys %}
{% set value = 'stack.' ~ key.column %}
{% set whole = sql.ids.millionths(value) if key.kind == 'float' else sql.random.integer(value, key.kind) %}
{% set term = d.mod('(' ~ d.mod(whole, p) ~ ' + ' ~ p ~ ') * ' ~ 48271 ** (loop.index + 2) % p, p) %}
{% set _ = terms.append('coalesce(' ~ d.as_double(term) ~ ', 0.5e0)') %}
{% endfor %}
select
    {{ d.spelling('marked.feature') }} as spelled,
{% for measure in measures %}
    sum(marked.mark * marked.{{ measure.name }}) as marked_{{ loop.index }},
    sum(abs({{ d.as_double('marked.' ~ measure.name) }})) as size_{{ loop.index }}{{ ',' if not loop.last }}
{% endfor %}
from (select stack.*, cos({{ terms | join(' + ') or 0 }}) as mark from {{ stack }} as stack) as marked
group by marked.feature
{% endmacro %}

{# The number of cells, if there are any, that no set of rows could give. #}
{% macro impossible(stack, rows, labels, has_empty) %}
select {{ d.count('*') }} as cell_count
from {{ stack }} as stack
where {{ 'stack.' ~ rows ~ ' < ' ~ (0 if has_empty else 1) }}
{% for name in labels %}
    or stack.{{ name }} < 0 or stack.{{ name }} > stack.{{ rows }}
{% endfor %}
having {{ d.count('*') }} > 0
{% endmacro %}

{# The longest step between the times after `last`, and the time at which it ends. #}
{% macro longest_jump(table, time, last) %}
select steps.moment - coalesce(steps.previous, {{ d.number(last) }}) as jump, steps.moment
from (
    select moments.moment, max(moments.moment) over (order by moments.moment rows between 1 preceding and 1 preceding) as previous
    from (select distinct {{ time }} as moment from {{ table }} as source) as moments
    where moments.moment > {{ d.number(last) }}
) as steps
order by 1 desc
{{ d.limit(1) }}
{% endmacro %}
