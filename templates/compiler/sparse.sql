{# The entries of a sparse matrix, a row for each. #}

{% macro entry(rows, passed, at) %}
select {{ passed | join(', ') }}, bucket_{{ at }} as bucket, amount_{{ at }} as amount from {{ rows }}
{% endmacro %}

{# One row for each bucket that a source row fills. #}
{% macro filled(entries, keys, ordered) %}
select
{% for key, name in keys %}
    entries.{{ key }} as {{ name }},
{% endfor %}
    entries.bucket as {{ sql.values.name('bucket') }},
    {{ d.as_integer('sum(entries.amount)') }} as {{ sql.values.name('value') }}
from {{ entries | aliased('entries') }}
group by entries.{{ keys | join(', entries.', attribute='0') }}, entries.bucket
having sum(entries.amount) <> 0
{{ 'order by min(entries.place), entries.bucket' if ordered }}
{% endmacro %}
