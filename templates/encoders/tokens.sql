{# Cells that hold several tokens. #}

{% macro cells(table, value) %}
select distinct {{ value }} as cell
from {{ table }}{{ ' as source' if not value.isidentifier() }}
{% endmacro %}

{# Empty tokens are dropped. #}
{% macro trimmed(pieces, cells) %}
select pieces.cell as cell, {{ d.exact(d.trim('pieces.piece')) }} as token
from {{ pieces | aliased('pieces') }}
where pieces.cell is not null and {{ d.trim('pieces.piece') }} <> ''
union all
select cells.cell as cell, cells.cell as token
from {{ cells }} as cells
where cells.cell is null
{% endmacro %}

{# Text in which tabs and line breaks are spaces. #}
{% macro spaced(key) %}
{{ d.exact('replace(replace(replace(' ~ d.spelling(key) ~ ', ' ~ d.text('\t') ~ ", ' '), " ~ d.text('\n') ~ ", ' '), " ~ d.text('\r') ~ ", ' ')") }}
{% endmacro %}

{% macro counts(tokens, counts) %}
select counts.feature as feature, held.token as category, sum(counts.row_count) as row_count
from (select distinct cell, token from {{ tokens }}) as held
inner join {{ counts | aliased('counts') }}
    on {{ d.same('held.cell', 'counts.category', 'text') }}
group by counts.feature, held.token
{% endmacro %}

{# Each token's code. Given the `counts` of the tokens that training had, any other of those is rare. #}
{% macro coded(tokens, categories, counts) %}
select
    tokens.cell as cell,
    {{ sql.vocabulary.listed(['tokens.token'], categories, 'counts.row_count is not null' if counts) }} as code
from {{ tokens | aliased('tokens') }}
{% if counts %}
left join {{ counts }} as counts
    on {{ d.same('tokens.token', 'counts.category', 'text') }}
{% endif %}
{% endmacro %}

{% macro labels(coded, size) %}
select
    coded.cell as category,
{% for i in range(size) %}
    max({{ sql.codes.indicator('coded.code', i) }}) as label_{{ i }},
{% endfor %}
    min(coded.code) as lowest_code
from {{ coded | aliased('coded') }}
group by coded.cell
{% endmacro %}
