-- Written by sqlenc as flights__smoothing_dest.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The smoothing m for each value of dest.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select m from {{ ref('flights__fit_smoothing_carrier_to_tailnum') }} as stack where stack.feature = 1
