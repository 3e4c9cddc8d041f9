{# A model's own categories, as rows that can be scored. #}

{# A subquery of a fitted table: its keys under the source's `names`, and each (name, column) of `carried`. #}
{% macro as_source(table, keys, names, carried, where=none) %}
(
        select
{% for name, column in carried %}
            fitted.{{ column }} as {{ name }},
{% endfor %}
{% for key in keys %}
{% set value = 'fitted.' ~ key.column %}
            {{ value if key.kind in ('integer', 'float') else d.spelling(value) }} as {{ d.quote(names[loop.index0]) }}{{ ',' if not loop.last }}
{% endfor %}
        from {{ table }} as fitted
{% if where %}
        where {{ where }}
{% endif %}
    )
{% endmacro %}

{# In a table of codes, the categories that have one to themselves. #}
{% macro has_own_code() %}
fitted.is_rare = 0
{% endmacro %}
