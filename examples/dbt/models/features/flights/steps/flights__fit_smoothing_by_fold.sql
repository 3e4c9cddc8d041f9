-- Written by sqlenc as flights__fit_smoothing_by_fold.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- m: the variance within categories over that between them; NULL if they differ only by chance.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with states as (
    -- Each category of all rows; then of each fold's, with and without them.
    select
        stats.feature, cast(null as bigint) as fold, 1 as direction,
        stats.label_count, stats.label_sum
    from {{ ref('flights__stats') }} as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select
        stats.feature, stats.fold, 1 as direction,
        stats.after_label_count as label_count, stats.after_label_sum as label_sum
    from {{ ref('flights__fit_visible') }} as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select
        stats.feature, stats.fold, -1 as direction,
        stats.label_count, stats.label_sum
    from {{ ref('flights__fit_visible') }} as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
),

changes as (
    -- The sums across all categories, and what each fold adds to them.
    select
        stats.feature, stats.fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total,
        sum(stats.direction * stats.label_sum) as squares,
        sum(stats.direction * coalesce(stats.label_sum * stats.label_sum / nullif(stats.label_count, 0), 0)) as explained
    from states as stats
    group by stats.feature, stats.fold
),

summed as (
    -- The sums without each fold.
    select
        overall.feature as feature, changes.fold as fold,
        overall.categories - case when changes.fold is null then 0 else changes.categories end as categories,
        overall.weight - case when changes.fold is null then 0 else changes.weight end as weight,
        overall.weight_squares - case when changes.fold is null then 0 else changes.weight_squares end as weight_squares,
        overall.total - case when changes.fold is null then 0 else changes.total end as total,
        overall.squares - case when changes.fold is null then 0 else changes.squares end as squares,
        overall.explained - case when changes.fold is null then 0 else changes.explained end as explained
    from changes
    inner join changes as overall on overall.feature = changes.feature and overall.fold is null
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature, fold,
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
)

select
    feature, fold,
    case when ssb > (k - 1) * w
        then w * effective_n / (ssb - (k - 1) * w)
    end as m
from variances
