{# MariaDB 10.6 or later. #}
{% set parent = 'mysql' %}
{% set collation = 'utf8mb4_nopad_bin' %}
{% set letters = 'utf8mb4_uca1400_nopad_as_cs' %}

{# Without an index every join is a nested loop. Each key gets its own, as only then is long text cut to fit. #}
{% macro tune(table, keys, index) %}
{% if keys %}
alter table {{ table }} {% for key in keys %}add index ({{ key }}){{ ', ' if not loop.last }}{% endfor %}
{% endif %}
{% endmacro %}
