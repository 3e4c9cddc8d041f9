{# Crossed random effects by backfitting. #}

{# The label, or NULL on the rows of the fold that a fit leaves out. #}
{% macro outside(fold, left_out, label) %}
case when {{ fold }} <> {{ sql.values.literal(left_out) }} then {{ label }} end
{% endmacro %}

{% macro mean(label, weight) %}
{% if weight %}
sum({{ label }} * {{ weight }}) / nullif(sum(case when {{ label }} is not null then {{ weight }} end), 0)
{% else %}
avg({{ label }})
{% endif %}
{% endmacro %}

{% macro less(value, effects) %}
{{ ((value,) + effects) | join('\n        - ') }}
{% endmacro %}

{# A feature's last effects: with the `folds`, for each of them from the fit that left it out. #}
{% macro effects(last, own_keys, keys, folds, left_out) %}
select
    effects.feature as feature,
{% for key in keys %}
    {{ 'effects.' ~ key.column if key.column in own_keys | map(attribute='column') else sql.stacks.no_key(key.kind) }} as {{ key.column }},
{% endfor %}
{% if folds %}
    folds.fold as fold,
    case folds.fold
{% for at, fold in left_out.items() %}
        when {{ sql.values.literal(fold) }} then effects.effect_without_{{ at }}
{% endfor %}
        else effects.effect
    end as effect
from {{ last }} as effects
cross join {{ folds | aliased('folds') }}
{% else %}
    effects.effect as effect
from {{ last }} as effects
{% endif %}
{% endmacro %}
