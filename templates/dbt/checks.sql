{# Checks are models of one row. Each column measures one fault, and one of dbt's own tests expects it to be 0. #}

{# `scans` are (name, SELECT of one row). #}
{% macro side_by_side(scans) %}
{% for name, select in scans %}
{{ 'with ' if loop.first }}{{ name }} as (
    {{ select }}
){{ ',' if not loop.last }}

{% endfor %}
select
{% for name, _ in scans %}
    {{ name }}.*{{ ',' if not loop.last }}
{% endfor %}
{% for name, _ in scans %}
{{ 'from' if loop.first else 'cross join' }} {{ name }}
{% endfor %}
{% endmacro %}

{# ---- Measures of a table's rows ---- #}

{% macro is_empty(value='*') %}
{{ sql.select.case(d.count(value) ~ ' = 0', 1, 0) }}
{% endmacro %}

{% macro is_constant(value) %}
case when min({{ value }}) < max({{ value }}) then 0 else 1 end
{% endmacro %}

{% macro unseen_share(known) %}
coalesce(avg({{ d.as_double(sql.select.case(known, 0, 1)) }}), 0)
{% endmacro %}

{% macro above(column, limit) %}
{{ column }} > {{ limit }}
{% endmacro %}

{# ---- Scans that give one measure, called `name` ---- #}

{% macro found(name, select) %}
select {{ d.count('*') }} as {{ name }}
from (
    {{ select }}
) as offenders
{% endmacro %}

{# Unlike dbt's `unique`, this takes several columns, and NULL as a value. #}
{% macro repeated_keys(name, table, keys) %}
select {{ d.count('*') }} as {{ name }}
from (
    select 1 as one
    from {{ table }} as keyed
    group by keyed.{{ keys | join(', keyed.') }}
    having count(*) > 1
) as repeated
{% endmacro %}

{# An incremental table also holds rows that have left the source, so there only a shortfall counts. #}
{% macro row_difference(name, table, checks, expected, incremental) %}
{% set shortfall = 'checks.' ~ expected ~ ' - written.row_count' %}
select {{ d.greatest([shortfall, 0]) if incremental else 'abs(' ~ shortfall ~ ')' }} as {{ name }}
from (select {{ d.count('*') }} as row_count from {{ table }} as encoded) as written
cross join {{ checks }} as checks
{% endmacro %}

{# The codes that an export from the rows that gave these `codes` would add or drop, the rare bin included. #}
{% macro changed_codes(name, codes, keys, vocabulary) %}
select
    {{ sql.survey.rows_where('compared.is_rare = 0 and compared.frozen_code < 0') }}
        + {{ vocabulary.categories | length }} - {{ sql.survey.rows_where('compared.is_rare = 0 and compared.frozen_code >= 0') }}
        + abs(coalesce(max(compared.is_rare), 0) - {{ vocabulary.has_rare | int }}) as {{ name }}
from (
    select is_rare, {{ sql.vocabulary.listed(keys | map(attribute='column') | list, vocabulary.categories) }} as frozen_code
    from {{ codes }}
) as compared
{% endmacro %}

{# The codes beyond the `capacity` of a frozen number of digits. #}
{% macro excess_codes(name, codes, keys, capacity) %}
select {{ sql.survey.distinct_count('code') }} as {{ name }}
from {{ codes }}
where code >= {{ capacity }}
{% endmacro %}
