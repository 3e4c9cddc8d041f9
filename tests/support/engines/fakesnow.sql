{# The snowflake dialect, less what fakesnow lacks. What is replaced here has never been run. #}
{% set parent = 'snowflake' %}

{# COLLATE. DuckDB compares text exactly as it is. #}
{% macro exact(value) %}
{{ value }}
{% endmacro %}

{% macro spelling(key) %}
{{ key }}
{% endmacro %}

{# RTRIM's second argument, unless the first is a cast. #}
{% macro trim_trailing(value, character) %}
rtrim({{ d.as_text(value) }}, {{ d.text(character) }})
{% endmacro %}

{# TO_NUMBER with a format. #}
{% macro md5_60(value) %}
cast('0x' || substr(md5({{ value }}), 1, 15) as bigint)
{% endmacro %}

{# SPLIT_TO_TABLE. #}
{% macro pieces(separator, cells) %}
select cells.cell, unnest(string_split(cells.cell, {{ d.text(separator) }})) as piece
from {{ cells }} as cells
{% endmacro %}

{# SWAP WITH. #}
{% macro exchange(table, other, spare) %}
{% endmacro %}
