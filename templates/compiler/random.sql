{# Randomness that is the same on every engine: a hash of a row's id, in integers that stay below 2^63.
   It is well mixed, but not cryptographic. #}

{% set p = 2147483647 %}
{% set q = 2147483629 %}

{# A key as a 64-bit integer; 0 for NULL. #}
{% macro integer(key, kind, nullable=false) %}
{% set integer = key if kind == 'integer' else d.as_integer(key) if kind == 'float' else d.md5_60(d.spelling(key)) %}
{{ 'coalesce(' ~ integer ~ ', 0)' if nullable else integer }}
{% endmacro %}

{# Any 64-bit integer, folded into [0, p). Two moduli keep apart ids that differ by a multiple of one. #}
{% macro spread(x) %}
{{ d.mod('(' ~ d.mod(x, p) ~ ' + ' ~ p ~ ') * 506952113\n        + ' ~ d.mod(d.mod(x, q) ~ ' + ' ~ q, q) ~ ' * 374761393', p) }}
{% endmacro %}

{# With a seed's constants a, b and c, the hash is ((spread + a)^2 + b)^2 + c modulo p, which is uniform on [0, p).
   The inner square is multiplied out, so that it takes one step. #}
{% macro hash(spread, a, b, c) %}
{% set inner = d.mod(spread ~ ' * (' ~ spread ~ ' + ' ~ 2 * a % p ~ ') + ' ~ (a * a + b) % p, p) %}
{{ d.mod('(' ~ inner ~ ')\n        * (' ~ inner ~ ') + ' ~ c % p, p) }}
{% endmacro %}

{# Uniform on (0, 1), never either end. #}
{% macro uniform(h) %}
(({{ d.as_double(h) }} + 0.5e0) / {{ p }})
{% endmacro %}

{# The difference of two exponentials of mean `scale`. #}
{% macro laplace(scale, u, v) %}
{{ d.number(scale) }} * {{ d.ln(u ~ ' / ' ~ v) }}
{% endmacro %}

{# The Box-Muller transform. #}
{% macro gaussian(scale, u, v) %}
{{ d.number(scale) }} * sqrt(-2 * {{ d.ln(u) }}) * cos(6.283185307179586e0 * {{ v }})
{% endmacro %}

{# A row's place, from 0, in the seeded shuffle of its class. `x` settles ties. #}
{% macro place(h, x, class) %}
row_number() over (partition by {{ class }} order by {{ h }}, {{ x }}) - 1
{% endmacro %}
