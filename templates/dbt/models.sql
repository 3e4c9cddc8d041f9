{# What dbt adds to a plan's SQL. The Jinja that dbt is to run is written with `put` and `tag`. #}

{% macro put(expression) %}{{ '{{ ' ~ expression ~ ' }}' }}{% endmacro %}
{% macro tag(statement) %}{{ '{% ' ~ statement ~ ' %}' }}{% endmacro %}

{% set this = put('this') %}
{% set now = put('run_started_at.isoformat()') %}

{# One of the spec's own models. Under --empty, render() leaves it whole: it is built from rows that dbt has cut. #}
{% macro own(name, adds_alias) %}
{{ put("ref('" ~ name ~ "')" ~ ('.render()' if adds_alias else '')) }}
{% endmacro %}

{# The user's model or source, from its ref() or source() call. #}
{% macro given(call, adds_alias) %}
{{ '(select * from ' ~ put(call) ~ ')' if adds_alias else put(call) }}
{% endmacro %}

{% macro depends_on(name) %}
-- depends_on: {{ put("ref('" ~ name ~ "')") }}
{% endmacro %}

{% macro type(kind) %}
{{ {'integer': d.integer_type, 'float': d.double_type, 'text': d.text_type}.get(kind, kind) }}
{% endmacro %}

{% macro column(table, name, type) %}
{{ 'cast(' ~ table ~ '.' ~ name ~ ' as ' ~ type ~ ')' if type else table ~ '.' ~ name }}
{% endmacro %}

{# PostgreSQL's shortest equality under which NULL matches NULL, and that it still joins by hash. #}
{% macro same(left, right, kind) %}
array[{{ left }}] = array[{{ right }}]
{% endmacro %}

{# PostgreSQL guesses that a feature is 1 in 200 of a CTE's rows, and then loops over it. Of this, it guesses half. #}
{% macro picks(condition) %}
coalesce({{ condition }}, false)
{% endmacro %}

{# ---- Several tables as the parts of one ---- #}

{# `own` has the query's name for each column that it fills. The first part gives the others their types. #}
{% macro part(name, query, spec_column, kinds, own, is_first) %}
select {{ d.as_text(d.text(name)) if is_first else d.text(name) }} as part, 1 as {{ spec_column }}
{%- for place, kind in kinds.items() -%}
, {{ own[place] | aliased(place) if place in own else (sql.stacks.no_key(kind) if is_first else 'null') ~ ' as ' ~ place }}
{%- endfor %}

from {{ query }}
{% endmacro %}

{% macro among(parts) %}
part {{ '= ' ~ d.text(parts[0]) if not parts[1:] else "in ('" ~ parts | join("', '") ~ "')" }}
{% endmacro %}

{% macro reader(table, name, places, spec_column) %}
select {% for column, place in places.items() %}{{ place | aliased(column) }}{{ ', ' if not loop.last }}{% endfor %}

from {{ table }}
where {{ sql.models.among([name]) }}{{ ' and ' ~ spec_column ~ ' = 1' if spec_column }}
{% endmacro %}

{% macro published(steps, parts, columns, spec_column, fingerprint, now) %}
select
    part, {{ spec_column }}, {{ columns | join(', ') }},
    {{ d.as_text(d.text(fingerprint)) }} as fingerprint, {{ d.as_text("'" ~ now ~ "'") }} as fitted_at
from {{ steps }}
where {{ sql.models.among(parts) }}
{% endmacro %}

{# ---- Incremental scoring ---- #}

{% macro current_fit(fitted, spec_column) %}
select max(fitted_at) as fitted_at
from {{ fitted }}
where {{ spec_column }} = 1
{% endmacro %}

{# The body of a CTE, whose arguments are already inert. `ids` are (the scored column, the candidate's value).
   PostgreSQL would take NOT EXISTS or IS NULL to leave one row, and loop over the fit for each. #}
{% macro unscored(rows, ids, stamp, fit, rescores) %}
select candidate.*
    from {{ rows }} as candidate
    {{ tag('if is_incremental()') }}
        -- Only the rows that {{ 'the current fit has yet to encode' if rescores else 'have never been scored' }}.
{% if rescores %}
        cross join {{ fit }}
{% endif %}
        left join {{ this }} as scored
            on
{% for column, value in ids %}
                {{ 'and ' if not loop.first }}{{ value }} = scored.{{ column }}
{% endfor %}
{% if rescores %}
                and {{ fit }}.fitted_at = scored.{{ stamp }}
{% endif %}
        where case when scored.{{ stamp }} is null then 0 else 1 end < 1
    {{ tag('endif') }}
{% endmacro %}
