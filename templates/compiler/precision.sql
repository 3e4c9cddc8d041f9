{# Each returns the values whose size would wipe out the digits of the others in a subtraction. #}

{% macro largest(rows, label) %}
select max(abs({{ label }})) as label from {{ rows }}
{% endmacro %}

{% macro fold_ranges(rows, label, fold) %}
select {{ fold }} as fold, min({{ label }}) as lowest, max({{ label }}) as highest
from {{ rows }}
group by {{ fold }}
{% endmacro %}

{# A label over 1e9 that is 1e9 times as large as a quarter of the labels. #}
{% macro huge_label(largest, rows, label) %}
{% set label = 'source.' ~ label %}
select largest.label
from {{ largest }} as largest
cross join {{ rows }} as source
where largest.label > 1e9 and {{ label }} <> 0
group by largest.label
having 4 * {{ sql.survey.rows_where('abs(' ~ label ~ ') * 1e9 < largest.label') }} > {{ d.count('*') }}
{% endmacro %}

{# Squares lose digits twice as fast: a label of one fold that lies 1e5 times as far out as the other folds spread. #}
{% macro distant_label(folds, only) %}
{% set spread = 'max(others.highest) - min(others.lowest)' %}
{% set above, below = 'own.highest - max(others.highest)', 'min(others.lowest) - own.lowest' %}
select case when {{ above }} > {{ below }} then own.highest else own.lowest end as label
from {{ folds }} as own
cross join {{ folds }} as others
where others.fold <> own.fold{{ ' and own.fold = ' ~ only if only }}
group by own.fold, own.lowest, own.highest
having {{ spread }} > 0 and {{ d.greatest([above, below]) }} > 1e5 * ({{ spread }})
{% endmacro %}

{% macro uneven_weights(rows, weight, most) %}
select min({{ weight }}) as lightest, max({{ weight }}) as heaviest
from {{ rows }}
where {{ weight }} > 0
having max({{ weight }}) > {{ d.number(most) }} * min({{ weight }})
{% endmacro %}
