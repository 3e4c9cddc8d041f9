-- Written by sqlenc as flights__stats_dest.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each value of dest.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select category, row_count, label_count, label_sum from {{ ref('flights__fit_stats_carrier_to_tailnum') }} as stack where stack.feature = 1
