{# The shapes of a SELECT. #}

{# `ctes` are (name, comment, SELECT, whether it is fenced). #}
{% macro statement(ctes, select, indented, by_feature) %}
{% for name, comment, body, fenced in ctes %}
{% set lines = [comment, body, d.fence if fenced and d.fence != 'materialized'] | select | join('\n') %}
{{ 'with ' if loop.first }}{{ name }} as {{ 'materialized ' if fenced and d.fence == 'materialized' }}(
{{ '    ' ~ lines | replace('\n', '\n    ') if indented else lines }}
){{ ',' if not loop.last }}

{% endfor %}
{{ select }}
{% if by_feature and d.sorts_stacks %}
order by 1
{% endif %}
{{ d.query_settings }}
{% endmacro %}

{% macro rows(table, alias, joins, columns, where=none, order=none) %}
select
{% for name, value in columns.items() %}
    {{ value if value in (name, alias ~ '.' ~ name) and not (joins and d.joins_rename) else value ~ ' as ' ~ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table | aliased(alias or table) }}
{% for join in joins %}
{{ join }}
{% endfor %}
{{ sql.select.where(where) }}{{ '\n' if where and order }}{{ 'order by ' ~ order if order }}
{% endmacro %}

{# The table's own columns if it is to `keep` them, and `columns`, which are (name, SQL, a comment). #}
{% macro added(table, columns, keep) %}
select
{% if keep %}
    source.*,
{% endif %}
{% for name, value, note in columns or [('one', 1, '')] %}
{% if note %}
    -- {{ note }}
{% endif %}
    {{ value if value == 'source.' ~ name else value ~ ' as ' ~ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as source
{% endmacro %}

{# The joined table has at most one row for each of its keys, so no row is gained; the left join loses none. #}
{% macro join(table, alias, group, variant, keys, values) %}
left join {{ table | aliased(alias) }}
{% set picked = [d.picks(alias ~ '.feature = ' ~ d.exact_text(group.name)) if group, alias ~ '.variant = ' ~ d.exact_text(variant) if variant] | select | list %}
{% for condition in picked %}
    {{ 'on' if loop.first else 'and' }} {{ condition }}
{% endfor %}
{% for key in keys %}
    {{ 'on' if loop.first and not picked else 'and' }} {{ sql.select.match(key, values[loop.index0], alias ~ '.' ~ key.column) }}
{% endfor %}
{% endmacro %}

{% macro cross_join(table, alias) %}
cross join {{ table | aliased(alias) }}
{% endmacro %}

{% macro match(key, left, right) %}
{{ d.same(left, right, key.kind) if key.nullable else left ~ ' = ' ~ right }}
{% endmacro %}

{# The conditions under which a joined stack, `right`, has the feature and keys of an earlier one. #}
{% macro same_keys(right, left, keys) %}
{% set by_feature = not keys | selectattr('tells_feature') | list %}
{{ left ~ '.feature = ' ~ right ~ '.feature' if by_feature }}
{%- for key in keys %}
{{ '\n    and ' if by_feature or not loop.first }}{{ sql.select.match(key, left ~ '.' ~ key.column, right ~ '.' ~ key.column) }}
{%- endfor %}
{% endmacro %}

{# A stack's feature and `keys`, as a list for SELECT, GROUP BY or PARTITION BY. #}
{% macro keys(table, keys, partition=false, aliased=false) %}
{% set feature = [] if partition and keys | selectattr('tells_feature') | list else [('feature', 'text')] %}
{% for name, kind in feature + keys | map('column_and_kind') | list %}
{{ d.partition(table ~ '.' ~ name, kind) if partition else table ~ '.' ~ name }}{{ ' as ' ~ name if aliased and d.joins_rename }}{{ ', ' if not loop.last }}
{%- endfor %}
{% endmacro %}

{# A joined table's column, under its own name. #}
{% macro own(table, name) %}
{{ table }}.{{ name }}{{ ' as ' ~ name if d.joins_rename }}
{% endmacro %}

{% macro where(condition) %}
{{ 'where ' ~ condition if condition }}
{% endmacro %}

{# Some engines limit the SELECTs in one union, so a long one is nested. #}
{% macro union(selects) %}
{% for some in selects | batch(64) if selects | length > 64 %}
{{ 'union all\n' if not loop.first }}select * from (
{{ sql.select.union(some) }}
) as part
{% else %}
{{ selects | join('\nunion all\n') }}
{% endfor %}
{% endmacro %}

{% macro everything(table) %}
select * from {{ table }}
{% endmacro %}

{% macro picked(table, columns) %}
select {{ columns | join(', ') }} from {{ table }} as part
{% endmacro %}

{% macro distinct(table, columns) %}
select distinct {{ columns | join(', ') }}
from {{ table }}
{% endmacro %}

{% macro first(table, columns) %}
{{ sql.select.picked(table, columns) }}
order by {{ columns | join(', ') }}
{{ d.limit(1) }}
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

{# ---- Terms ---- #}

{% macro named(name, value) %}
{{ value }} as {{ name }}
{% endmacro %}

{% macro scalar(column, table) %}
(select single.{{ column }} from {{ table }} as single)
{% endmacro %}

{% macro function(name, arguments) %}
{{ name }}({% for each in arguments %}{{ d.number(each) if each is number else each }}{{ ', ' if not loop.last }}{% endfor %})
{% endmacro %}

{% macro case(condition, value, otherwise) %}
case when {{ condition }} then {{ value }}{{ ' else ' ~ otherwise if otherwise is not none }} end
{% endmacro %}
