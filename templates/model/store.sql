{# A manifest is JSON in parts that are short enough for any engine's text. #}

{% macro manifest(parts) %}
{% for part in parts %}
{{ 'union all ' if not loop.first }}select {{ loop.index }} as part, {{ d.text(part) }} as content
{% endfor %}
{% endmacro %}

{% macro read_manifest(table) %}
select manifest.content
from {{ table }} as manifest
order by manifest.part
{% endmacro %}

{% macro sizes(tables) %}
{% for table in tables %}
{{ 'union all ' if not loop.first }}select {{ loop.index }} as place, {{ d.count('*') }} as row_total from {{ table }}
{% endfor %}
{% endmacro %}

{# A fitted table whose rows are spread over the tables of several generations. #}
{% macro whole(tables, columns) %}
{% for table in tables %}
{{ 'union all ' if not loop.first }}select {{ columns | join(', ') }} from {{ table }}
{% endfor %}
{% endmacro %}
