{# What the search asks of a sample. It runs on every engine.

   A sample has an integer column for each way of grouping its rows, a double for each number, and the residuals: what
   is so far unexplained of each outcome. #}

{# About `share` of the rows, chosen by a hash of `integers`. #}
{% macro is_sampled(integers, share) %}
{% set parts %}
{% for integer in integers %}{{ ' + ' if not loop.first }}{{ loop.index * 7919 }} * ({{ sql.random.spread(integer) }}){% endfor %}
{% endset %}
{{ sql.random.hash('(' ~ d.mod(parts | trim, sql.random.p) ~ ')', 1234567891, 987654323, 192837467) }} < {{ (share * sql.random.p) | int }}
{% endmacro %}

{% macro is_labelled(labels) %}
({% for label in labels %}{{ ' or ' if not loop.first }}{{ label }} is not null{% endfor %})
{% endmacro %}

{# A missing value counts as the mean. #}
{% macro standardised(value, mean, scale) %}
coalesce(({{ value }} - {{ d.number(mean) }}) / {{ d.number(scale) }}, 0)
{% endmacro %}

{% macro sum_of_products(left, right) %}
sum({{ left }} * {{ right }})
{% endmacro %}

{# The values of the chosen rows. #}
{% macro sampled(table, values, conditions) %}
(
    select
{% for name, value in values.items() %}
        {{ value }} as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ table }} as source
    where {{ conditions | join(' and ') }}
)
{% endmacro %}

{% macro values(table, key) %}
(select distinct {{ key }} as found from {{ table }} as source)
{% endmacro %}

{# NULL is a category too. #}
{% macro category(key) %}
dense_rank() over (order by {{ key }})
{% endmacro %}

{# Equal numbers share a bin, and NULL has its own. An engine sorts NULL first or last, so it is given a place. #}
{% macro bin(number, bins) %}
case
        when {{ number }} is null then -1
        else {{ d.as_integer('floor(' ~ d.as_double('rank() over (order by coalesce(' ~ number ~ ', 1e51)) - 1') ~ ' * ' ~ bins ~ ' / nullif(count(' ~ number ~ ') over (), 0))') }}
    end
{% endmacro %}

{# For each of `tests`: are the residuals of two rows more alike when they share a category of `keys`, than when they
   only share one of `parents`?

   A cell is the n rows that share both, in a parent of N rows. Let A_ij = 1 / (n - 1 + m) for two rows of one cell,
   and 0 for any others. Let a_i be the sum of its row i, and C the sum of it all. With the residuals e,

       agreement = sum over i <> j in a parent of (A_ij - (a_i + a_j) / (N - 2) + C / ((N - 1) (N - 2))) e_i e_j.

   The first term is each residual times its leave-one-out prediction. The others make every row of the weights add up
   to 0, so that a parent's mean counts for nothing. At the right m it is the fall in the squared error on new rows.
   It estimates the variance between cells times `exposure`.

   On noise it is like a chi-square of mean `size`, less that mean. Its variance is given twice: from the products in
   each cell, which holds for rare labels and for cells of unequal variance, and as if a parent's rows were shuffled. #}
{% macro agreement(table, residuals, tests) %}
{% set outcomes = range(residuals | length) %}
{% set squares %}({% for k in outcomes %}{{ ' + ' if k }}cells.products_{{ k }}_{{ k }}{% endfor %}){% endset %}
{% set length %}({% for each in residuals %}{{ ' + ' if not loop.first }}sampled.{{ each }} * sampled.{{ each }}{% endfor %}){% endset %}
{% set less_two, pairs = '(parents.row_count - 2)', '(parents.row_count - 1) / (parents.row_count - 2)' %}
{% for test in tests %}
{% set D = '(cells.n + ' ~ d.number(test.m - 1) ~ ')' %}
{% set a = '(cells.n - 1) / ' ~ D %}
{{ 'union all' if not loop.first }}
select
    {{ loop.index0 }} as place,
    sum(
        parents.alike + 2 * parents.own_by_n / {{ less_two }} - parents.weight * parents.squares / {{ pairs }}
{% for k in outcomes %}
        + parents.total_{{ k }} * (parents.weight * parents.total_{{ k }} / {{ pairs }} - 2 * parents.linear_{{ k }} / {{ less_two }})
{% endfor %}
    ) as agreement,
    sum(parents.weight * (1 + parents.pairs / {{ pairs }}) - 2 * parents.weight_by_others / {{ less_two }}) as exposure,
    sum(parents.own - parents.own_by_n / parents.row_count) as size,
    sum(2 * (parents.noise - parents.noise_by_n / parents.row_count)) as cell_variance,
    sum(
        2 * (parents.entry_squares - 2 * parents.row_squares / {{ less_two }} + parents.weight * parents.weight / {{ pairs }})
        * ({{ sql.search.squared_products('parents.all_', outcomes) }}) / parents.row_count / (parents.row_count - 1)
    ) as shuffled_variance
from (
    select
        sum(cells.n) as row_count,
        sum({{ squares }}) as squares,
        sum(cells.fourth) as all_fourth,
{% for k in outcomes %}
        sum(cells.sum_{{ k }}) as total_{{ k }},
        sum({{ a }} * cells.sum_{{ k }}) as linear_{{ k }},
{% for l in outcomes[k:] %}
        sum(cells.products_{{ k }}_{{ l }}) as all_products_{{ k }}_{{ l }},
{% endfor %}
{% endfor %}
        sum(({% for k in outcomes %}{{ ' + ' if k }}cells.sum_{{ k }} * cells.sum_{{ k }}{% endfor %} - {{ squares }}) / {{ D }}) as alike,
        sum((cells.n - 1) * cells.n) as pairs,
        sum({{ a }} * cells.n) as weight,
        sum({{ a }} * cells.n * (cells.n - 1)) as weight_by_others,
        sum({{ a }} * cells.n / {{ D }}) as entry_squares,
        sum({{ a }} * {{ a }} * cells.n) as row_squares,
        sum({{ a }} * {{ squares }} / cells.n) as own,
        sum({{ a }} * {{ squares }}) as own_by_n,
        sum(({{ sql.search.squared_products('cells.', outcomes) }}) / ({{ D }} * {{ D }})) as noise,
        sum(({{ sql.search.squared_products('cells.', outcomes) }}) / ({{ D }} * {{ D }}) * cells.n) as noise_by_n
    from (
        select
{% for key in test.parents %}
            sampled.{{ key }} as parent_{{ loop.index }},
{% endfor %}
{% for k in outcomes %}
            sum(sampled.{{ residuals[k] }}) as sum_{{ k }},
{% for l in outcomes[k:] %}
            sum(sampled.{{ residuals[k] }} * sampled.{{ residuals[l] }}) as products_{{ k }}_{{ l }},
{% endfor %}
{% endfor %}
            sum({{ length }} * {{ length }}) as fourth,
            {{ d.as_double(d.count('*')) }} as n
        from {{ table }} as sampled
        group by sampled.{{ (test.parents + test['keys']) | join(', sampled.') }}
    ) as cells
{% if test.parents %}
    group by {% for key in test.parents %}cells.parent_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor +%}
{% endif %}
) as parents
where parents.row_count > 3
{% endfor %}
{% endmacro %}

{# The sum over i <> j of (e_i e_j)^2, where that is a dot product over the outcomes. #}
{% macro squared_products(prefix, outcomes) %}
{% for k in outcomes %}{% for l in outcomes[k:] %}
{{- ' + ' if k or l }}{{ '2 * ' if k != l }}{{ prefix }}products_{{ k }}_{{ l }} * {{ prefix }}products_{{ k }}_{{ l }}
{%- endfor %}{% endfor %} - {{ prefix }}fourth
{% endmacro %}

{# The sample, with each category's shrunk mean taken off the residuals. #}
{% macro less_means(table, columns, residuals, keys, m) %}
select
{% for name in columns %}
    sampled.{{ name }} as {{ name }},
{% endfor %}
{% for name in residuals %}
    sampled.{{ name }} - means.mean_{{ loop.index }} as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as sampled
inner join (
    select
{% for key in keys %}
        grouped.{{ key }} as key_{{ loop.index }},
{% endfor %}
{% for name in residuals %}
        sum(grouped.{{ name }}) / ({{ d.as_double(d.count('*')) }} + {{ d.number(m) }}) as mean_{{ loop.index }}{{ ',' if not loop.last }}
{% endfor %}
    from {{ table }} as grouped
    group by grouped.{{ keys | join(', grouped.') }}
) as means on {% for key in keys %}{{ ' and ' if not loop.first }}sampled.{{ key }} = means.key_{{ loop.index }}{% endfor +%}
{% endmacro %}

{% macro less_line(residual, slopes) %}
sampled.{{ residual }}{% for name, slope in slopes.items() %} - {{ d.number(slope) }} * sampled.{{ name }}{% endfor +%}
{% endmacro %}

{# The rows of `table`, with some columns replaced by windows. A window sorts whole rows, so each batch of them is
   worked out on narrow rows, and joined back by `row_key`. #}
{% macro with_windows(table, columns, batches) %}
select
{% for batch in batches %}
{% set alias = 'batch_' ~ loop.index %}
{% for name in batch %}
    {{ alias }}.{{ name }} as {{ name }},
{% endfor %}
{% endfor %}
{% for name, value in columns.items() %}
    {{ value }} as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ table }} as sampled
{% for batch in batches %}
inner join (
{{ sql.select.rows(table, 'sampled', [], dict(batch, row_key='sampled.row_key')) }}
) as batch_{{ loop.index }} on batch_{{ loop.index }}.row_key = sampled.row_key
{% endfor %}
{% endmacro %}

{% macro row_key(column) %}
row_number() over (order by {{ column }})
{% endmacro %}
