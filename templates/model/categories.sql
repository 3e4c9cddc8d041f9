{# A model's own categories as rows that can be scored: its keys under the source's `names`, and `carried` columns. #}
{% macro as_source(table, keys, names, carried) %}
(
    select
{% for name, column in carried.items() %}
        fitted.{{ column }} as {{ d.quote(name) }},
{% endfor %}
{% for key in keys %}
        {{ sql.values.spelled('fitted.' ~ key.column, key.kind) }} as {{ d.quote(names[loop.index0]) }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ table }} as fitted
)
{% endmacro %}
