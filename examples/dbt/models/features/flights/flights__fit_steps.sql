-- Written by sqlenc as flights__fit_steps.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
with stacked as (
    -- Each row, once for each feature.
    select
        features.feature,
        case features.feature
            when 'carrier' then source.carrier__key
            when 'dest' then source.dest__key
            when 'tailnum' then source.tailnum__key
            when 'carrier x flight' then source.carrier__key
            when 'origin' then source.origin__key
        end as category,
        case features.feature when 'carrier x flight' then source.flight__key end as integer_category,
        source.row__fold as fold, source.row__label
    from {{ ref('flights__fit_rows') }} as source
    cross join (
        values ('carrier'), ('dest'), ('tailnum'), ('carrier x flight'), ('origin'), ('(all rows)')
    ) as features (feature)
),

cells as (
    -- Counts and sums for each category and fold.
    select
        stacked.feature, stacked.category, stacked.integer_category, stacked.fold,
        cast(count(*) as double) as row_count, cast(count(row__label) as double) as label_count,
        coalesce(sum(row__label), 0) as label_sum
    from stacked
    group by stacked.feature, stacked.category, stacked.integer_category, stacked.fold
),

stats as (
    -- Counts and sums for each category.
    select
        parts.feature, parts.category, parts.integer_category, sum(parts.row_count) as row_count,
        sum(parts.label_count) as label_count, sum(parts.label_sum) as label_sum
    from cells as parts
    group by parts.feature, parts.category, parts.integer_category
),

visible as (
    -- What a training row sees: the other folds.
    select
        cells.feature, cells.category, cells.integer_category, cells.fold, stats.label_count as after_label_count,
        stats.label_sum as after_label_sum, stats.label_count - cells.label_count as label_count,
        stats.label_sum - cells.label_sum as label_sum
    from cells as cells
    left join stats as stats
        on
            cells.feature = stats.feature and cells.category is not distinct from stats.category
            and cells.integer_category is not distinct from stats.integer_category
    where cells.feature in ('carrier', '(all rows)', 'dest', 'tailnum', 'carrier x flight')
),

states as (
    -- Each category of all rows; then of each fold's, with and without them.
    select stats.feature, cast(null as bigint) as fold, 1 as direction, stats.label_count, stats.label_sum
    from stats as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select
        stats.feature, stats.fold, 1 as direction, stats.after_label_count as label_count,
        stats.after_label_sum as label_sum
    from visible as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select stats.feature, stats.fold, -1 as direction, stats.label_count, stats.label_sum
    from visible as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
),

changes as (
    -- The sums across all categories, and what each fold adds to them.
    select
        stats.feature, stats.fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total, sum(stats.direction * stats.label_sum) as squares,
        sum(
            stats.direction * coalesce(stats.label_sum * stats.label_sum / nullif(stats.label_count, 0), 0)
        ) as explained
    from states as stats
    group by stats.feature, stats.fold
),

summed as (
    -- The sums without each fold.
    select
        changes.feature, changes.fold,
        overall.categories - case when changes.fold is null then 0 else changes.categories end as categories,
        overall.weight - case when changes.fold is null then 0 else changes.weight end as weight,
        overall.weight_squares
        - case when changes.fold is null then 0 else changes.weight_squares end as weight_squares,
        overall.total - case when changes.fold is null then 0 else changes.total end as total,
        overall.squares - case when changes.fold is null then 0 else changes.squares end as squares,
        overall.explained - case when changes.fold is null then 0 else changes.explained end as explained
    from changes
    left join changes as overall on changes.feature = overall.feature and overall.fold is null
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature, fold, categories as k, weight as n,
        (weight - weight_squares / nullif(weight, 0)) as effective_n,
        (explained - total * total / nullif(weight, 0)) as ssb, greatest(squares - explained, 0) as ssw
    from summed
),

variances as (
    -- The variance within a category; NULL when there is one category, or one row in each.
    select spread.*, case when k > 1 and n > k + 1e-6 then (ssw + 10 * (ssw + ssb) / (n - 1)) / (n - k + 10) end as w
    from spread
),

smoothing_by_fold as (
    -- m: the variance within categories over that between them; NULL if they differ only by chance.
    select feature, fold, case when ssb > (k - 1) * w then w * effective_n / (ssb - (k - 1) * w) end as m
    from variances
),

smoothing as (
    -- The same from all rows, which is what new rows get.
    select stack.feature, stack.m
    from smoothing_by_fold as stack
    where stack.fold is null
),

encoded as (
    -- What each category is encoded as, from the other folds.
    select
        visible.feature, visible.category, visible.integer_category, visible.fold,
        coalesce(
            (
                visible.label_sum
                + own_smoothing_by_fold.m * (overall_visible.label_sum / nullif(overall_visible.label_count, 0))
            ) / nullif(visible.label_count + own_smoothing_by_fold.m, 0),
            (overall_visible.label_sum / nullif(overall_visible.label_count, 0))
        ) as encoded_target
    from visible
    left join visible as overall_visible
        on overall_visible.feature = '(all rows)' and visible.fold = overall_visible.fold
    left join smoothing_by_fold as own_smoothing_by_fold
        on visible.feature = own_smoothing_by_fold.feature and visible.fold = own_smoothing_by_fold.fold
    where visible.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
)

select
    cast('stats' as varchar) as part, 1 as fitted_for_spec_55404d244b, feature, category, integer_category, row_count,
    label_count, label_sum, cast(null as double) as m, cast(null as bigint) as fold,
    cast(null as double) as encoded_target
from stats
union all
select
    'smoothing' as part, 1 as fitted_for_spec_55404d244b, feature, null as category, null as integer_category,
    null as row_count, null as label_count, null as label_sum, m, null as fold, null as encoded_target
from smoothing
union all
select
    'encoded' as part, 1 as fitted_for_spec_55404d244b, feature, category, integer_category, null as row_count,
    null as label_count, null as label_sum, null as m, fold, encoded_target
from encoded
