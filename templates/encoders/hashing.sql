{# The hashing trick. #}

{# The first 15 hex digits of the MD5 of <column>=<value>, or of <column> alone for NULL. A | joins those of a cross. #}
{% macro hash(columns, keys, kinds) %}
{% set parts = [] %}
{% for key in keys %}
{% set name = ('' if loop.first else '|') ~ columns[loop.index0] %}
{% set value = d.as_text(d.as_integer(key)) if kinds[loop.index0] in ('integer', 'float') else d.spelling(key) %}
{% set _ = parts.append('coalesce(' ~ d.concat([d.text(name ~ '='), value]) ~ ', ' ~ d.text(name) ~ ')') %}
{% endfor %}
{{ d.md5_60(d.concat(parts) if parts[1:] else parts[0]) }}
{% endmacro %}

{% macro total(values) %}
{{ values | join('\n        + ') }}
{% endmacro %}

{% macro pivoted(entries, buckets) %}
select
    entries.category as category,
{% for i in range(buckets) %}
    sum(case when entries.bucket = {{ i }} then entries.amount else 0 end) as bucket_{{ i }}{{ ',' if not loop.last }}
{% endfor %}
from {{ entries }} as entries
group by entries.category
{% endmacro %}
