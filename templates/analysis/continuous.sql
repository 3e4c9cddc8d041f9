{# For each numeric feature: its values, those of them that are not whole, and the rows that have a value. #}
{% macro values(stats, features, keys, size) %}
{% set float = keys | selectattr('kind', 'eq', 'float') | join(attribute='column') %}
select
    {{ d.spelling('stats.feature') }} as spelled,
    {{ d.count('*') }} as value_count,
    {{ sql.survey.rows_where(sql.profile.has_fraction('stats.' ~ float)) if float else 0 }} as fractions,
    sum(stats.{{ size }}) as counted_rows
from {{ stats }} as stats
where {{ sql.stacks.among('stats', features) }}
    and (stats.{{ keys | join(' is not null or stats.', attribute='column') }} is not null)
group by stats.feature
{% endmacro %}
