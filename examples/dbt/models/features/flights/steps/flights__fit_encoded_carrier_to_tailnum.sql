-- Written by sqlenc as flights__fit_encoded_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What training rows are encoded as, for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), from
-- the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with visible as (
    -- What each row is allowed to see.
    select
        visible_carrier_to_tailnum.feature,
        visible_carrier_to_tailnum.category,
        visible_carrier_to_tailnum.fold,
        coalesce(visible_overall.label_sum, 0) as overall__label_sum,
        coalesce(visible_overall.label_count, 0) as overall__label_count,
        coalesce(visible_carrier_to_tailnum.label_sum, 0) as carrier_to_tailnum__label_sum,
        smoothing_visible_carrier_to_tailnum.m as carrier_to_tailnum__m,
        coalesce(visible_carrier_to_tailnum.label_count, 0) as carrier_to_tailnum__label_count
    from {{ ref('flights__fit_visible_carrier_to_tailnum') }} as visible_carrier_to_tailnum
    left join {{ ref('flights__fit_visible_overall') }} as visible_overall
        on visible_carrier_to_tailnum.fold = visible_overall.fold
    left join {{ ref('flights__fit_smoothing_visible_carrier_to_tailnum') }} as smoothing_visible_carrier_to_tailnum
        on visible_carrier_to_tailnum.feature = smoothing_visible_carrier_to_tailnum.feature
            and visible_carrier_to_tailnum.fold = smoothing_visible_carrier_to_tailnum.fold
),

derived as (
    -- Values that follow from what the row sees.
    select
        visible.*,
        overall__label_sum / nullif(overall__label_count, 0) as overall__mean
    from visible
)

select
    feature,
    category,
    fold,
    coalesce((carrier_to_tailnum__label_sum + carrier_to_tailnum__m * overall__mean) / nullif(carrier_to_tailnum__label_count + carrier_to_tailnum__m, 0), overall__mean) as encoded_target
from derived
