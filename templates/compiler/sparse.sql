{# The entries of a sparse matrix, a row for each. #}

{% macro entry(rows, passed, at) %}
select {{ passed | join(', ') }}, bucket_{{ at }} as bucket, amount_{{ at }} as amount from {{ rows }} as encoded
{% endmacro %}

{# One row for each bucket that a source row fills. #}
{% macro filled(entries, row, ordered) %}
select
    entries.row_key as {{ row }},
    entries.bucket as {{ sql.values.name('bucket') }},
    {{ d.as_integer('sum(entries.amount)') }} as {{ sql.values.name('value') }}
from {{ entries | aliased('entries') }}
group by entries.row_key, entries.bucket
having sum(entries.amount) <> 0
{{ 'order by min(entries.place), entries.bucket' if ordered }}
{% endmacro %}
