-- Written by sqlenc as flights__fit_smoothing_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The smoothing m for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2).

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with summed as (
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

spread as (
    -- The sums of squares between and within categories.
    select
        feature,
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
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing
