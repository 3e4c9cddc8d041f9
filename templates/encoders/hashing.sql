{# The hashing trick. h is the first 15 hex digits of the MD5 of <column>=<value>, or of <column> alone for NULL.
   The columns of a cross are joined by |. #}

{% macro hash(columns, keys) %}
{% set parts = namespace(all=[]) %}
{% for key in keys %}
{% set name = ('' if loop.first else '|') ~ columns[loop.index0] %}
{% set value = d.as_text(d.as_integer(key.value)) if key.kind in ('integer', 'float') else d.spelling(key.value) %}
{% set parts.all = parts.all + ['coalesce(' ~ d.concat([d.text(name ~ '='), value]) ~ ', ' ~ d.text(name) ~ ')'] %}
{% endfor %}
{{ d.md5_60(d.concat(parts.all) if keys | length > 1 else parts.all[0]) }}
{% endmacro %}

{# The bucket and the sign of each distinct value. #}
{% macro distinct(rows, columns, keys, buckets, signed) %}
select
{% for key in keys %}
    {{ key.value }} as {{ key.column }},
{% endfor %}
{% if signed %}
    {{ sql.hashing.sign(sql.hashing.hash(columns, keys)) }} as amount,
{% endif %}
    {{ d.as_short(sql.hashing.bucket(sql.hashing.hash(columns, keys), buckets)) }} as bucket
from {{ rows }} as prepared
group by {{ keys | join(', ', attribute='value') }}
{% endmacro %}

{% macro bucket(h, buckets) %}
{{ d.mod(h, buckets) }}
{% endmacro %}

{# The top bit of h, which makes collisions cancel in expectation. #}
{% macro sign(h, signed=true) %}
{{ 'case when ' ~ h ~ ' >= ' ~ 2 ** 59 ~ ' then -1 else 1 end' if signed else 1 }}
{% endmacro %}

{% macro hit(bucket, i, sign) %}
case when {{ bucket }} = {{ i }} then {{ sign }} else 0 end
{% endmacro %}

{% macro total(values) %}
{{ values | join('\n        + ') }}
{% endmacro %}

{# For a sparse matrix: 1 + the bucket, with the entry's sign. #}
{% macro entry(bucket, sign) %}
({{ bucket }} + 1) * {{ sign }}
{% endmacro %}

{# (cell, bucket, amount) for each token of each distinct cell. #}
{% macro token_buckets(rows, key, column, separator, buckets, signed) %}
with {{ sql.tokens.split(rows, key, separator) }},

hashed as (
    select tokens.cell as cell, {{ sql.hashing.hash([column], [{'value': 'tokens.token', 'kind': 'text'}]) }} as h
    from tokens
)

select
    hashed.cell as category,
    {{ sql.hashing.bucket('hashed.h', buckets) }} as bucket,
    {{ sql.hashing.sign('hashed.h', signed) }} as amount
from hashed
{% endmacro %}

{% macro pivoted(entries, buckets) %}
select
    entries.category as category,
{% for i in range(buckets) %}
    sum({{ sql.hashing.hit('entries.bucket', i, 'entries.amount') }}) as bucket_{{ i }}{{ ',' if not loop.last }}
{% endfor %}
from {{ entries }} as entries
group by entries.category
{% endmacro %}

{# One row for each bucket that a source row fills. An entry is a bucket and amount of the row, or a table of them. #}
{% macro sparse(rows, identity, entries, order) %}
with entries as (
{% for entry in entries %}
{% if not loop.first %}
    union all
{% endif %}
    select
{% for name, column in identity %}
        prepared.{{ column }} as row_{{ loop.index }},
{% endfor %}
{% if order %}
        prepared.{{ order }} as place,
{% endif %}
{% if entry.table %}
        tokens.bucket as bucket,
        tokens.amount as amount
    from {{ rows }} as prepared
    inner join {{ entry.table }} as tokens
        on {{ d.same('prepared.' ~ entry.key, 'tokens.category', 'text') }}
{% else %}
        {{ entry.bucket }} as bucket,
        {{ entry.amount }} as amount
    from {{ rows }} as prepared
{% endif %}
{% endfor %}
),

filled as (
    select
{% for _ in identity %}
        entries.row_{{ loop.index }} as row_{{ loop.index }},
{% endfor %}
{% if order %}
        min(entries.place) as place,
{% endif %}
        entries.bucket as bucket,
        sum(entries.amount) as amount
    from entries
    group by {% for _ in identity %}entries.row_{{ loop.index }}, {% endfor %}entries.bucket
)

select
{% for name, column in identity %}
    filled.row_{{ loop.index }} as {{ name }},
{% endfor %}
    {{ d.as_integer('filled.bucket') }} as {{ sql.values.name('bucket') }},
    {{ d.as_integer('filled.amount') }} as {{ sql.values.name('value') }}
from filled
where filled.amount <> 0
{% if order %}
order by filled.place, filled.bucket
{% endif %}
{% endmacro %}
