{# Checks are models of one row. Each column measures one fault, and one of dbt's own tests expects it to be 0. #}

{% macro side_by_side(scans) %}
select {{ scans | join('.*, ') }}.*
from {{ scans | join('\ncross join ') }}
{% endmacro %}

{# ---- Conditions on a row ---- #}

{# Whatever its type, a value that is not spelled as a number of this kind is. NaN and infinity start with no digit. #}
{% macro misspelled(value, kind) %}
{% set text = d.as_text(value) %}
{% set odd = "lower(" ~ text ~ ") not in ('nan', 'inf', '-inf', 'infinity', '-infinity') and " if kind == 'float' %}
{{ odd or value ~ ' is not null and ' }}not ({{ d.spells_integer(text) if kind == 'integer' else d.spells_number(text) }})
{% endmacro %}

{# ---- Measures of a table's rows ---- #}

{% macro is_empty(value='*') %}
{{ sql.select.case(d.count(value) ~ ' = 0', 1, 0) }}
{% endmacro %}

{% macro is_constant(value, has_classes) %}
case when {{ sql.survey.distinct_count(value) ~ ' > 1' if has_classes else 'min(' ~ value ~ ') < max(' ~ value ~ ')' }} then 0 else 1 end
{% endmacro %}

{% macro unseen_share(known) %}
avg(case when {{ known }} then 0e0 else 1e0 end)
{% endmacro %}

{% macro unlisted(keys, categories) %}
{% if keys[1:] or (none,) in categories %}
{{ sql.survey.rows_where(sql.vocabulary.listed(keys, categories) ~ ' < 0') }}
{% else %}
sum(case when {{ sql.values.among(keys[0], categories | map('first') | list) }} then 0 else 1 end)
{% endif %}
{% endmacro %}

{# ---- Scans that give one measure, called `name` ---- #}

{% macro other_fit(name, fitted, fingerprint) %}
select {{ sql.checks.is_empty() }} as {{ name }}
from {{ fitted }} as fit
where fit.fingerprint = {{ d.text(fingerprint) }}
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

{# ---- Tests ---- #}

{% macro above(column, limit) %}
{{ column }} > {{ limit }}
{% endmacro %}

{# What a failing accepted_values shows, in the place of its one row: the measure, or a share in percent, rounded up. #}
{% macro reported(is_share) %}
coalesce({{ d.as_integer('floor(100 * max(value_field) + 0.999999)') if is_share else 'max(value_field)' }}, 0)
{% endmacro %}
