{# The SELECT that takes rows from their source columns to their encoded ones, a layer of named values at a time. #}

{% set purposes = {
    'typed': 'Source columns, as exact keys and plain numbers.',
    'prepared': 'Values that follow from the row alone.',
    'visible': 'What each row is allowed to see.',
    'derived': 'Values that follow from what the row sees.',
} %}

{% macro layered(table, alias, carried, layers, columns, where=none, order=none, limit=none) %}
{% set last = namespace(table=table ~ ' as ' ~ alias, alias=alias, names=carried | list) %}
{% for layer in layers %}
{% set first = loop.first %}
{{ 'with ' if loop.first }}{{ layer.name }} as (
{% if layer.name in purposes %}
    -- {{ purposes[layer.name] }}
{% endif %}
    select
{% set renames = d.joins_rename and layer.lookups %}
{% for column in last.names if first or renames %}
        {{ last.alias }}.{{ column }}{{ ' as ' ~ column if renames }},
{% else %}
{% if not first %}
        {{ last.alias }}.*,
{% endif %}
{% endfor %}
{% for name, value in layer.bindings %}
        {{ value }} as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ last.table }}
{% for lookup in layer.lookups %}
    {{ sql.select.join(lookup, last.alias) }}
{% endfor %}
{% if layer.costly and d.fence %}
    {{ d.fence }}
{% endif %}
){{ ',' if not loop.last }}

{% set last.table = layer.name %}
{% set last.alias = layer.name %}
{% set last.names = last.names + layer.bindings | map('first') | list %}
{% endfor %}
select
{% for name, value in columns %}
    {{ value }}{{ ' as ' ~ name if value != name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ last.table }}
{% if where %}
where {{ where }}
{% endif %}
{% if order %}
order by {{ order | join(', ') }}
{% endif %}
{% if limit %}
{{ d.limit(limit) }}
{% endif %}
{{ d.after_left_join if layers | selectattr('lookups') | list }}
{% endmacro %}

{# A lookup has at most one row for each of its keys, so no row is gained; the left join loses none. #}
{% macro join(lookup, rows) %}
{% if not lookup.keys %}
cross join {{ lookup.table }} as {{ lookup.name }}
{% else %}
left join {{ lookup.table }} as {{ lookup.name }}
{% for key in lookup.keys %}
        {{ 'on' if loop.first else '    and' }} {{ sql.select.match(key, rows ~ '.' ~ key.value, lookup.name ~ '.' ~ key.column) }}
{% endfor %}
{% endif %}
{% endmacro %}

{% macro match(key, left, right) %}
{{ d.same(left, right, key.kind) if key.nullable else left ~ ' = ' ~ right }}
{% endmacro %}

{# The stored columns of `keys`, as a list for GROUP BY or PARTITION BY. #}
{% macro keys(table, keys, partition=false) %}
{% for key in keys %}
{{ d.partition(table ~ '.' ~ key.column, key.kind) if partition else table ~ '.' ~ key.column }}{{ ', ' if not loop.last }}
{%- endfor %}
{% endmacro %}

{% macro partition(table, keys) %}
{{ 'partition by ' ~ sql.select.keys(table, keys, partition=true) if keys }}
{% endmacro %}

{% macro everything(table) %}
select * from {{ table }}
{% endmacro %}

{# The rows of a stack that belong to one of its features. #}
{% macro of_feature(stack, feature, columns) %}
select {{ columns | join(', ') }} from {{ stack }} as stack where stack.feature = {{ feature }}
{% endmacro %}

{% macro bracketed(select) %}
({{ select }})
{% endmacro %}

{% macro qualified(table, column) %}
{{ table }}.{{ column }}
{% endmacro %}

{% macro subquery(select) %}
(
{{ select }}
)
{% endmacro %}

{% macro one_row() %}
select 1 as one
{% endmacro %}

{% macro nothing(table) %}
select 1 as one from {{ table }} as source where 1 = 0
{% endmacro %}
