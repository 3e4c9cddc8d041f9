{# Source columns as keys, numbers and times. A key is an integer, a double or exact text, and may be NULL. #}

{% macro column(name) %}
source.{{ d.quote(name) }}
{% endmacro %}

{# A name that sqlenc makes up, cased as the engine's users expect. #}
{% macro name(name) %}
{{ d.quote(d.fold(name)) }}
{% endmacro %}

{% macro literal(value) %}
{{ d.exact_text(value) if value is string else d.number(value) }}
{% endmacro %}

{# A key as the value that it stands for. #}
{% macro spelled(key, kind) %}
{{ key if kind in ('integer', 'float') else d.spelling(key) }}
{% endmacro %}

{# Do `keys` hold this category? #}
{% macro equal(keys, category) %}
{% for key in keys %}
{{ ' and ' if not loop.first }}{{ key }} {{ 'is null' if category[loop.index0] is none else '= ' ~ sql.values.literal(category[loop.index0]) }}
{%- endfor %}
{% endmacro %}

{% macro among(key, values) %}
{% if values | length == 1 %}
{{ key }} = {{ sql.values.literal(values | first) }}
{% else %}
{{ key }} in ({% for value in values %}{{ sql.values.literal(value) }}{{ ', ' if not loop.last }}{% endfor %})
{% endif %}
{% endmacro %}

{# A double, or NULL for NaN. #}
{% macro number(value, kind) %}
{% if kind == 'boolean' %}
{{ d.as_double(sql.values.either(value, 1, 0)) }}
{% elif kind == 'float' %}
{{ d.without_nan(d.as_double(value)) }}
{% elif kind == 'text' %}
{{ d.as_double('case when ' ~ d.spells_number(d.as_text(value)) ~ ' then ' ~ d.as_text(value) ~ ' end') }}
{% else %}
{{ d.as_double(value) }}
{% endif %}
{% endmacro %}

{# A decimal as text, with no zeros at the end of its fraction. #}
{% macro digits(value) %}
{% set text = d.as_text(value) %}
case when {{ text }} like '%.%' then {{ d.trim_trailing(d.trim_trailing(text, '0'), '.') }} else {{ text }} end
{% endmacro %}

{# Text in which 13.0 is 13, as a column of whole numbers with a gap is saved. #}
{% macro unpadded(value) %}
case when {{ value }} like '%.0' and {{ d.spells_integer(value) }} then {{ sql.values.digits(value) }} else {{ value }} end
{% endmacro %}

{# Stands for every value of a column of which the model knows none, so that each is unseen whatever its type. #}
{% macro any_value(value, kind, fitted) %}
case when {{ sql.values.present(value, kind) }} then {{ stand_ins.get(fitted, "'2000-01-01'") }} end
{% endmacro %}

{% set stand_ins = {'integer': 0, 'float': 0, 'boolean': "'true'"} %}

{% macro either(boolean, if_true, if_false) %}
case when {{ d.is_true(boolean) }} then {{ if_true }} when {{ boolean }} is not null then {{ if_false }} end
{% endmacro %}

{# The key of a column of kind `fitted`, from one that arrives as `kind`. `lost` finds the values that this changes. #}
{% macro key(value, kind, fitted) %}
{% if kind != fitted and (kind, fitted) not in convertible %}
{{ sql.stacks.no_key(fitted) }}
{% elif fitted == 'float' %}
{{ sql.values.number(value, kind) }}
{% elif fitted == 'integer' %}
{{ sql.values.integer(value, kind) }}
{% else %}
{{ d.exact(d.as_text(sql.values.text(value, kind, fitted))) }}
{% endif %}
{% endmacro %}

{% set convertible = [
    ('integer', 'float'), ('integer', 'text'), ('integer', 'boolean'),
    ('float', 'integer'), ('float', 'text'), ('float', 'boolean'),
    ('boolean', 'integer'), ('boolean', 'float'), ('boolean', 'text'),
    ('text', 'integer'), ('text', 'float'), ('text', 'boolean'), ('text', 'date'), ('text', 'timestamp'),
    ('date', 'text'), ('date', 'timestamp'), ('timestamp', 'date'),
] %}

{% macro integer(value, kind) %}
{% if kind == 'text' %}
{{ d.parse_integer(d.as_text(value)) }}
{% else %}
{{ d.as_integer(value if kind == 'integer' else sql.values.number(value, kind)) }}
{% endif %}
{% endmacro %}

{% macro text(value, kind, fitted) %}
{% if kind == 'boolean' %}
{{ sql.values.either(value, "'true'", "'false'") }}
{% elif kind in ('integer', 'float') and fitted == 'boolean' %}
case {{ sql.values.number(value, kind) }} when 1 then 'true' when 0 then 'false' end
{% elif kind == 'float' %}
{{ sql.values.integer(value, kind) }}
{% elif kind == 'date' %}
{{ d.concat([d.iso_date(value), "' 00:00:00.000000'"]) if fitted == 'timestamp' else d.iso_date(value) }}
{% elif kind == 'timestamp' %}
{{ d.substring(d.iso_timestamp(value), 1, 10) if fitted == 'date' else d.iso_timestamp(value) }}
{% elif kind == 'text' and fitted == 'timestamp' %}
{{ d.iso_timestamp(d.parse_timestamp(value)) }}
{% elif kind == 'text' and fitted == 'boolean' %}
lower({{ d.as_text(value) }})
{% else %}
{{ value }}
{% endif %}
{% endmacro %}

{# True where converting `kind` to `fitted` would change the value; empty if it never does. #}
{% macro lost(value, kind, fitted) %}
{% set number = sql.values.number(value, kind) %}
{% if kind == fitted %}
{% elif (kind, fitted) not in convertible %}
{{ sql.values.present(value, kind) }}
{% elif kind == 'text' and fitted == 'boolean' %}
lower({{ d.as_text(value) }}) not in ('true', 'false')
{% elif kind == 'text' %}
{% set spells = {'integer': d.spells_integer, 'float': d.spells_number, 'date': d.spells_date, 'timestamp': d.spells_timestamp} %}
({{ value }} is not null and not ({{ spells[fitted](d.as_text(value)) }}))
{% elif fitted == 'boolean' %}
{{ number }} not in (0, 1)
{% elif kind == 'float' %}
({{ number }} <> {{ d.rounded(number) }} or abs({{ number }}) > {{ 2 ** 53 }})
{% elif kind == 'integer' and fitted == 'float' %}
abs({{ number }}) > {{ 2 ** 53 }}
{% elif kind == 'timestamp' %}
{{ d.mod(d.epoch(value, kind), 86400000000) }} <> 0
{% endif %}
{% endmacro %}

{% macro present(value, kind) %}
{{ sql.values.number(value, kind) if kind == 'float' else value }} is not null
{% endmacro %}

{% macro absent(value, kind) %}
{{ sql.values.number(value, kind) if kind == 'float' else value }} is null
{% endmacro %}

{# A time as a number: microseconds for dates and timestamps, so that one arithmetic serves every kind. #}
{% macro time(value, kind, fitted) %}
{% if fitted in ('integer', 'float') %}
{{ sql.values.key(value, kind, fitted) }}
{% elif kind == 'text' %}
{{ d.epoch(d.parse_timestamp(value), 'timestamp') }}
{% else %}
{{ d.epoch(value, kind) }}
{% endif %}
{% endmacro %}

{# The target: the number itself, 1 or 0, or the place of its class (-1 for one that is not listed). NULL stays NULL. #}
{% macro label(value, kind, label) %}
{% set key = sql.values.key(value, kind, label.kind) %}
{% if label.task == 'regression' or (label.classes == (0, 1) and label.positives == (1,)) %}
{{ sql.values.number(value, kind) }}
{% elif label.task == 'binary' %}
{{ d.as_double('case when ' ~ sql.values.among(key, label.positives) ~ ' then 1 when ' ~ key ~ ' is not null then 0 end') }}
{% else %}
case
{% for class in label.classes %}
            when {{ sql.values.equal([key], [class]) }} then {{ loop.index0 }}
{% endfor %}
            when {{ key }} is not null then -1
        end
{% endif %}
{% endmacro %}

{% macro is_class(label, place) %}
{{ d.as_double('case when ' ~ label ~ ' = ' ~ place ~ ' then 1 when ' ~ label ~ ' is not null then 0 end') }}
{% endmacro %}
