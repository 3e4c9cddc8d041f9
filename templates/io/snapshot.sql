{# `values` has the SQL of each column, by name. #}
{% macro columns(table, values) %}
select
{% for name, value in values.items() %}
    {{ value }} as {{ d.quote(name) }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as source
{% endmacro %}
