{# Code matrices: column i of the row for a category whose code, from 0, is `code` among k. Unseen is -1. #}

{% macro indicator(code, i) %}
case when {{ code }} = {{ i }} then 1 else 0 end
{% endmacro %}

{# Like an indicator, but the reference is -1 throughout, so that the effects sum to 0. #}
{% macro effect(code, i, reference) %}
case {{ code }} when {{ i }} then 1 when {{ reference }} then -1 else 0 end
{% endmacro %}

{% macro rank_hot(code, i, k) %}
case when {{ code }} >= {{ i }} then 1 else 0 end
{% endmacro %}

{# Level i + 1 against all the levels before it. #}
{% macro helmert(code, i, k) %}
case when {{ code }} between 0 and {{ i }} then -1 when {{ code }} = {{ i + 1 }} then {{ i + 1 }} else 0 end
{% endmacro %}

{# Level i + 1 against level i. #}
{% macro backward_difference(code, i, k) %}
{{ d.as_double('case when ' ~ code ~ ' > ' ~ i ~ ' then ' ~ (i + 1) ~ ' when ' ~ code ~ ' >= 0 then ' ~ (i + 1 - k) ~ ' else 0 end') }} / {{ k }}
{% endmacro %}

{# The orthonormal polynomial of degree i + 1 on k evenly spaced levels. The discrete Chebyshev recurrence,
       (n + 1) t[n + 1] = (2n + 1) (2x - k + 1) t[n] - n (k^2 - n^2) t[n - 1],
   is worked in exact integers, as it is unstable in floating point. #}
{% macro polynomial(code, i, k) %}
{% set column = namespace(values=[], norm=0) %}
{% for x in range(k) %}
{% set t = namespace(before=0, now=1) %}
{% for n in range(i + 1) %}
{% set t.before, t.now = t.now, ((2 * n + 1) * (2 * x - k + 1) * t.now - n * (k * k - n * n) * t.before) // (n + 1) %}
{% endfor %}
{% set column.values, column.norm = column.values + [t.now], column.norm + t.now * t.now %}
{% endfor %}
case {{ code }}
{% for t in column.values %}
        when {{ loop.index0 }} then {{ d.number((1 if t > 0 else -1) * (t * t / column.norm) ** 0.5) }}
{% endfor %}
        else 0
    end
{% endmacro %}

{# The digit of code + 1 that is worth `place`, so that unseen is all 0. The division is exact. #}
{% macro digit(code, place, base) %}
{% if base == 2 %}
case when {{ d.mod(code ~ ' + 1', 2 * place) }} >= {{ place }} then 1 else 0 end
{% else %}
{{ d.as_integer('(' ~ d.mod(code ~ ' + 1', base * place) ~ ' - ' ~ d.mod(code ~ ' + 1', place) ~ ') / ' ~ place) }}
{% endif %}
{% endmacro %}

{# The same digit of the reflected binary code, in which neighbours differ in one place. #}
{% macro gray(code, place) %}
case when {{ d.mod(code ~ ' + ' ~ (1 + place), 4 * place) }} >= {{ 2 * place }} then 1 else 0 end
{% endmacro %}
