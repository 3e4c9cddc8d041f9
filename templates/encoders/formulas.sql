{# Formulas: an encoded value from what a row sees. They know nothing of schemes or engines. An argument that is an
   expression arrives in brackets if it needs them.

   n, s: the category's rows and target sum, 0 when it has no visible rows.   mu: the prior.
   p, q: its positives and negatives.   all_n, all_p: those of all rows.   a: the regularization. #}

{# (s + m mu) / (n + m): the mean, with m more rows at the prior. The prior itself if n + m is 0, or m is NULL. #}
{% macro shrunk(n, s, mu, m) %}
{% if m is number and m > 0 %}
({{ s }} + {{ d.number(m) }} * {{ mu }}) / ({{ n }} + {{ d.number(m) }})
{% elif m is number %}
coalesce({{ s }} / nullif({{ n }}, 0), {{ mu }})
{% else %}
coalesce(
        ({{ s }} + {{ m }} * {{ mu }})
            / nullif({{ n }} + {{ m }}, 0),
        {{ mu }}
    )
{% endif %}
{% endmacro %}

{# The mean weighs 1 / (1 + exp(-(n - k) / f)), and the prior the rest. The exponent is bounded, as engines raise on
   overflow and underflow. #}
{% macro sigmoid(n, s, mu, k, f) %}
{% set exponent = d.least([d.greatest(['(' ~ d.number(k) ~ ' - ' ~ n ~ ') / ' ~ d.number(f), -100]), 100]) %}
{{ mu }} + coalesce(({{ s }} / nullif({{ n }}, 0) - {{ mu }}) / (1 + {{ d.exp(exponent) }}), 0)
{% endmacro %}

{# Weight of evidence, ln(((p + a) / (P + 2a)) / ((q + a) / (Q + 2a))); 0 without visible rows. As a > 0 it is finite. #}
{% macro woe(n, p, all_n, all_p, a) %}
{% set positives = '(' ~ p ~ ' + ' ~ d.number(a) ~ ') / (' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ')' %}
{% set negatives = '(' ~ n ~ ' - ' ~ p ~ ' + ' ~ d.number(a) ~ ') / (' ~ all_n ~ ' - ' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ')' %}
case when {{ n }} > 0 then {{ d.ln(positives ~ ' / (' ~ negatives ~ ')') }} else 0 end
{% endmacro %}

{# The same, from the category's odds (p + a) / (q + a). #}
{% macro woe_of_odds(odds, all_n, all_p, a) %}
{{ d.ln(odds ~ ' * (' ~ all_n ~ ' - ' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ') / (' ~ all_p ~ ' + ' ~ d.number(2 * a) ~ ')') }}
{% endmacro %}

{# A category's part of the information value: (p / P - q / Q) * ln((p / P) / (q / Q)). Where it lacks a class that
   would be infinite, so the `regularized` weight of evidence stands for the logarithm. The margin is for sums of
   weights, which may differ in their last digits. #}
{% macro information(n, p, all_n, all_p, regularized) %}
{% set positives = p ~ ' / nullif(' ~ all_p ~ ', 0)' %}
{% set negatives = '(' ~ n ~ ' - ' ~ p ~ ') / nullif(' ~ all_n ~ ' - ' ~ all_p ~ ', 0)' %}
({{ positives }} - {{ negatives }}) * case
        when {{ p }} > 0 and {{ n }} - {{ p }} > {{ d.number(1e-13) }} * {{ n }}
        then {{ d.ln(positives ~ ' / (' ~ negatives ~ ')') }}
        else {{ regularized }}
    end
{% endmacro %}

{# (p + a) / (q + a); NULL if a = 0 leaves it undefined. #}
{% macro odds(p, q, a) %}
({{ p }} + {{ d.number(a) }}) / nullif({{ q }} + {{ d.number(a) }}, 0)
{% endmacro %}

{% macro log(value) %}
{{ d.ln('nullif(' ~ value ~ ', 0)') }}
{% endmacro %}
