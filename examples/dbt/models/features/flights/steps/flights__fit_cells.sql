-- Written by sqlenc as flights__fit_cells.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each category and fold.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with stacked as (
    -- Each row, once for each feature.
    select
        features.feature as feature,
        case features.feature
            when 'carrier' then carrier__key
            when 'dest' then dest__key
            when 'tailnum' then tailnum__key
            when 'carrier x flight' then carrier__key
            when 'origin' then origin__key
        end as category,
        case features.feature
            when 'carrier x flight' then flight__key
        end as integer_category,
        row__fold as fold,
        row__label
    from {{ ref('flights__fit_source_rows') }} as source
    cross join (values ('carrier'), ('dest'), ('tailnum'), ('carrier x flight'), ('origin'), ('(all rows)')) as features (feature)
)

select
    stacked.feature, stacked.category, stacked.integer_category, stacked.fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from stacked
group by stacked.feature, stacked.category, stacked.integer_category, stacked.fold
