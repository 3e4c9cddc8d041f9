{# Writing into a table that is there. `keys` are a row's id, as expressions that compare exactly. #}

{% macro no_rows(table) %}
select * from {{ table }} as source where 1 = 0
{% endmacro %}

{% macro ids(table, keys) %}
select {% for key in keys %}{{ key }} as sqlenc_id_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor +%}
from {{ table }}
{% endmacro %}

{% macro matching(keys) %}
{% for key in keys %}{{ ' and ' if not loop.first }}ids.sqlenc_id_{{ loop.index }} = {{ key }}{% endfor %}
{% endmacro %}

{# An id that is NULL, or if they must be `unique`, one that several rows have. #}
{% macro bad_id(ids, names, unique) %}
select {{ names | join(', ') }}
from {{ ids }} as ids
group by {{ names | join(', ') }}
having {{ names | join(' is null or ') }} is null{{ ' or ' ~ d.count('*') ~ ' > 1' if unique }}
order by {{ names | join(', ') }}
{{ d.limit(1) }}
{% endmacro %}

{# Those of the `ids` that the table has. #}
{% macro present(table, keys, ids) %}
select distinct {% for key in keys %}ids.sqlenc_id_{{ loop.index }} as sqlenc_id_{{ loop.index }}, {% endfor %}1 as sqlenc_present
from {{ table }} as source
inner join {{ ids }} as ids on {{ sql.writing.matching(keys) }}
{% endmacro %}

{# The FROM clause of the rows whose id is not `present`. #}
{% macro absent(table, keys, present) %}
{{ table }} as source
left join {{ present }} as ids on {{ sql.writing.matching(keys) }}
where coalesce(ids.sqlenc_present, 0) = 0
{% endmacro %}

{% macro count(rows) %}
select {{ d.count('*') }} as row_total from {{ rows }}
{% endmacro %}

{# `columns` has the staged column that fills each of the table's. #}
{% macro insert(table, columns, rows) %}
insert into {{ table }} ({{ columns | join(', ') }})
select {{ columns.values() | join(', ') }}
from {{ rows }}
{% endmacro %}

{% macro delete(table, keys, ids) %}
delete from {{ table }}
{% if keys %}
where ({{ keys | join(', ') }}) in (
    select {% for key in keys %}ids.sqlenc_id_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %} from {{ ids }} as ids
)
{% endif %}
{% endmacro %}

{# Two sums of a hash of each row, which the rows' order does not change. `texts` are a row's values. #}
{% macro fingerprint(table, texts) %}
{% set parts = [] %}
{% for some in texts | batch(30) %}
{% set values = [] %}
{% for text in some %}
{% set _ = values.append('coalesce(' ~ d.concat([text, "','"]) ~ ", ';')") %}
{% endfor %}
{% set _ = parts.append(d.as_text(d.md5_60(d.concat(values)))) %}
{% endfor %}
select sum({{ d.mod('hashed.row_hash', 1000000007) }}) as one, sum({{ d.mod('hashed.row_hash', 998244353) }}) as other
from (select {{ d.md5_60(d.concat(parts)) }} as row_hash from {{ table }} as source) as hashed
{% endmacro %}

{# How many rows the table had, just after these were last appended. #}
{% macro appended(ledger, fingerprint) %}
select max(row_total) as row_total from {{ ledger }} as ledger where fingerprint = {{ fingerprint }}
{% endmacro %}

{% macro transaction(step) %}
{{ d.begin(true) if step == 'begin' else step }}
{% endmacro %}

{# ---- Views and grants ---- #}

{# The alias stays in the view's definition, where it tells which model the view follows. #}
{% macro marked(select, mark) %}
select * from (
{{ select }}
) as {{ mark }}
{% endmacro %}

{% macro create_view(view, select) %}
create view {{ view }} as
{{ select }}
{% endmacro %}

{% macro savepoint(back=false) %}
{{ 'rollback to ' if back }}savepoint sqlenc
{% endmacro %}

{% macro grant(table, privileges, grantee, grantable) %}
grant {{ privileges }} on {{ table }} to {{ grantee }}{{ ' with grant option' if grantable }}
{% endmacro %}
