-- Written by sqlenc as flights__fit_encoded_carrier_x_flight.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What training rows are encoded as, for each combination of carrier, flight, from the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with visible as (
    -- What each row is allowed to see.
    select
        visible_carrier_x_flight.category_1,
        visible_carrier_x_flight.category_2,
        visible_carrier_x_flight.fold,
        coalesce(visible_overall.label_sum, 0) as overall__label_sum,
        coalesce(visible_overall.label_count, 0) as overall__label_count,
        coalesce(visible_carrier_x_flight.label_sum, 0) as carrier_x_flight__label_sum,
        smoothing_visible_carrier_x_flight.m as carrier_x_flight__m,
        coalesce(visible_carrier_x_flight.label_count, 0) as carrier_x_flight__label_count
    from {{ ref('flights__fit_visible_carrier_x_flight') }} as visible_carrier_x_flight
    left join {{ ref('flights__fit_visible_overall') }} as visible_overall
        on visible_carrier_x_flight.fold = visible_overall.fold
    left join {{ ref('flights__fit_smoothing_visible_carrier_x_flight') }} as smoothing_visible_carrier_x_flight
        on visible_carrier_x_flight.fold = smoothing_visible_carrier_x_flight.fold
),

derived as (
    -- Values that follow from what the row sees.
    select
        visible.*,
        overall__label_sum / nullif(overall__label_count, 0) as overall__mean
    from visible
)

select
    category_1,
    category_2,
    fold,
    coalesce((carrier_x_flight__label_sum + carrier_x_flight__m * overall__mean) / nullif(carrier_x_flight__label_count + carrier_x_flight__m, 0), overall__mean) as encoded_target
from derived
