{# Coded keys. `rows` holds each source row once for each feature. Its `cell` is the id of the row's category, times the
   number of folds, plus the row's fold. The `dictionary` has the feature and the category of each id. #}

{# An enum is smaller than text, and quicker to sort and group by. #}
{% macro feature(features) %}
cast(feature as enum({% for name in features %}{{ d.text(name) }}{{ ', ' if not loop.last }}{% endfor %}))
{% endmacro %}

{% macro stacked(rows, features, folds, shared, where) %}
select
    {{ sql.coded.feature(features) }} as feature,
    source.cell // {{ folds }} as category_id
{%- for name, value in shared.items() %},
    {{ value | aliased(name) }}
{%- endfor %}

from {{ rows }} as source
{{ sql.select.where(where) }}
{% endmacro %}

{% macro counted(rows, dictionary, features, folds, by_fold, measures, values, where) %}
select
    dictionary.feature,
    dictionary.category_id,
{% if by_fold %}
    counted.cell % {{ folds }} as fold,
{% endif %}
    counted.* exclude (cell)
from (
    select
        cell,
{% for measure in measures %}
        {{ sql.stacks.aggregate(measure, values[measure.name]) }} as {{ measure.name }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ rows }} as source
    group by cell
) as counted
inner join (
    select category_id, {{ sql.coded.feature(features) }} as feature
    from {{ dictionary }} as dictionary
    {{ sql.select.where(where) }}
) as dictionary on dictionary.category_id = counted.cell // {{ folds }}
{% endmacro %}

{% macro decoded(stack, dictionary, keys, by_category) %}
{% if by_category %}
select
    dictionary.feature,
{% for key in keys %}
{% set value = 'dictionary.' ~ key.column %}
    {{ value if key.kind in ('integer', 'float') else d.exact(value) }} as {{ key.column }},
{% endfor %}
    stack.* exclude (feature, category_id)
from {{ stack }} as stack
inner join {{ dictionary }} as dictionary on dictionary.category_id = stack.category_id
{% else %}
select stack.* replace ({{ d.as_text('stack.feature') }} as feature)
from {{ stack }} as stack
{% endif %}
{% endmacro %}

{% macro with_keys(stack, dictionary, keys) %}
select stack.*, dictionary.{{ keys | join(', dictionary.', attribute='column') }}
from {{ stack }} as stack
inner join {{ dictionary }} as dictionary on dictionary.category_id = stack.category_id
{% endmacro %}

{% macro rank(order) %}
{{ d.as_short('row_number() over (order by ' ~ order | join(', ') ~ ') - 1') }}
{% endmacro %}
