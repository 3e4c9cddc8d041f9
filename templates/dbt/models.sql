{# What dbt adds to a SELECT. The Jinja that dbt is to run is written with `put` and `tag`; every argument has already
   been made inert. #}

{% macro put(expression) %}{{ '{{ ' ~ expression ~ ' }}' }}{% endmacro %}
{% macro tag(statement) %}{{ '{% ' ~ statement ~ ' %}' }}{% endmacro %}

{# Under --empty most adapters turn a relation into a subquery with an alias, which no second alias may follow. #}
{% set adds_alias = d.name != 'duckdb' %}

{% set this = put('this') %}

{# One of the spec's own models. render() leaves it whole, since it is built from rows that dbt has already cut. #}
{% macro own(name) %}
{{ put("ref('" ~ name ~ "')" ~ ('.render()' if adds_alias else '')) }}
{% endmacro %}

{# The user's model or source, from its ref() or source() call. #}
{% macro given(call) %}
{{ '(select * from ' ~ put(call) ~ ')' if adds_alias else put(call) }}
{% endmacro %}

{% macro model(comment, config, after, select) %}
{{ comment }}

{{ '{{' }} config(
{% for name, value in config.items() %}
    {{ name }}={{ value }}{{ ',' if not loop.last }}
{% endfor %}
) {{ '}}' }}

{% for name in after %}
-- depends_on: {{ put("ref('" ~ name ~ "')") }}
{% if loop.last %}

{% endif %}
{% endfor %}
{{ select }}
{% endmacro %}

{# ---- Incremental scoring ---- #}

{% set now = put('run_started_at.isoformat()') %}

{% macro stamp(now) %}
select {{ d.as_text("'" ~ now ~ "'") }} as fitted_at
{% endmacro %}

{# The rows that the current fit has yet to encode. After a refit, that is all of them. #}
{% macro unscored(rows, id, fit, fitted_at) %}
(
        select candidate.*
        from {{ rows }} as candidate
        {{ tag('if is_incremental()') }}
        -- Only the rows that the current fit has yet to encode.
        where not exists (
            select 1
            from {{ this }} as scored
            inner join {{ fit }} as fit
                on scored.{{ fitted_at }} = fit.fitted_at
            where scored.{{ id }} = candidate.{{ id }}
        )
        {{ tag('endif') }}
    )
{% endmacro %}

{% macro stamped(select, fit, fitted_at) %}
with encoded as (

{{ select }}

)

select
    encoded.*,
    fit.fitted_at as {{ fitted_at }}
from encoded
cross join {{ fit }} as fit
{% endmacro %}
