-- Written by sqlenc as flights__fit_smoothing_visible_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The smoothing m for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), from the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with overall as (
    select
        stats.feature as feature,
        coalesce(sum(case when stats.label_count > 0 then 1 else 0 end), 0) as categories,
        coalesce(sum(stats.label_count), 0) as weight,
        coalesce(sum(stats.label_count * stats.label_count), 0) as weight_squares,
        coalesce(sum(stats.label_sum), 0) as total,
        coalesce(sum(stats.label_sum), 0) as squares,
        coalesce(sum(case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end), 0) as explained
    from {{ ref('flights__fit_stats_carrier_to_tailnum') }} as stats
    group by stats.feature
),

states as (
    -- Each category with the rows of a fold, and without them.
    select
        visible.feature as feature,
        visible.fold as fold,
        1 as direction,
        visible.label_count + visible.own_label_count as label_count,
        visible.label_sum + visible.own_label_sum as label_sum
    from {{ ref('flights__fit_visible_carrier_to_tailnum') }} as visible
    union all
    select
        visible.feature as feature,
        visible.fold as fold,
        -1 as direction,
        visible.label_count as label_count,
        visible.label_sum as label_sum
    from {{ ref('flights__fit_visible_carrier_to_tailnum') }} as visible
),

changes as (
    -- What each fold adds to the sums.
    select
        stats.feature as feature,
        stats.fold as fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total,
        sum(stats.direction * stats.label_sum) as squares,
        sum(stats.direction * case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end) as explained
    from states as stats
    group by stats.feature, stats.fold
),

summed as (
    select
        changes.feature as feature,
        changes.fold as fold,
        overall.categories - changes.categories as categories,
        overall.weight - changes.weight as weight,
        overall.weight_squares - changes.weight_squares as weight_squares,
        overall.total - changes.total as total,
        overall.squares - changes.squares as squares,
        overall.explained - changes.explained as explained
    from changes
    inner join overall on overall.feature = changes.feature
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature,
        fold,
        categories as k,
        weight as n,
        (weight - weight_squares / nullif(weight, 0)) as effective_n,
        (explained - total * total / nullif(weight, 0)) as ssb,
        greatest(squares - explained, 0) as ssw
    from summed
),

variances as (
    -- The variance within a category; NULL when there is one category, or one row in each.
    select
        spread.*,
        case when k > 1 and n > k + 1e-6
            then (ssw + 10 * (ssw + ssb) / (n - 1)) / (n - k + 10)
        end as w
    from spread
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
        feature,
        fold,
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing
