{# Cells that hold several tokens. Each distinct cell is split once, and rows join to the result. #}

{# CTEs that end in `tokens`: (cell, token), with spaces trimmed and empty tokens dropped. A NULL cell is one NULL
   token. #}
{% macro split(table, column, separator) %}
cells as (
    select distinct {{ column }} as cell
    from {{ table }} as whole
),

pieces as (
    {{ d.pieces(separator) }}
),

{% set piece = d.exact(d.trim('pieces.piece')) %}
tokens as (
    select pieces.cell as cell, {{ piece }} as token
    from pieces
    where pieces.cell is not null and {{ d.trim('pieces.piece') }} <> ''
    union all
    select cells.cell as cell, cells.cell as token
    from cells
    where cells.cell is null
)
{% endmacro %}

{# Text in which tabs and line breaks are spaces. #}
{% macro spaced(key) %}
{{ d.exact('replace(replace(replace(' ~ d.spelling(key) ~ ', ' ~ d.text('\t') ~ ", ' '), " ~ d.text('\n') ~ ", ' '), " ~ d.text('\r') ~ ", ' ')") }}
{% endmacro %}

{# The rows that hold each token, from the rows that hold each cell, as CTEs that end in `token_counts`. #}
{% macro counted(stats, separator) %}
{{ sql.tokens.split(stats, 'whole.category', separator) }},

held as (
    select distinct tokens.cell, tokens.token
    from tokens
),

token_counts as (
    select held.token as category, sum(stats.row_count) as row_count
    from held
    inner join {{ stats }} as stats
        on {{ d.same('held.cell', 'stats.category', 'text') }}
    group by held.token
)
{% endmacro %}

{% macro counts(stats, separator) %}
with {{ sql.tokens.counted(stats, separator) }}

select * from token_counts
{% endmacro %}

{# For each cell, which labels of a vocabulary it holds, and whether it holds any other. #}
{% macro labels(rows, key, separator, counts, vocabulary) %}
with {{ sql.tokens.split(rows, key, separator) }},

coded as (
    select
        tokens.cell as cell,
        {{ sql.vocabulary.listed(['tokens.token'], vocabulary.categories, 'counts.row_count is not null' if vocabulary.has_rare) }} as code
    from tokens
{% if vocabulary.has_rare %}
    left join {{ counts }} as counts
        on {{ d.same('tokens.token', 'counts.category', 'text') }}
{% endif %}
)

select
    coded.cell as category,
{% for i in range(vocabulary.size) %}
    max({{ sql.codes.indicator('coded.code', i) }}) as label_{{ i }},
{% endfor %}
    min(coded.code) as lowest_code
from coded
group by coded.cell
{{ d.after_left_join }}
{% endmacro %}
