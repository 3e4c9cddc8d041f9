-- Written by sqlenc as flights__smoothing.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The same from all rows, which is what new rows get.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select stack.feature, stack.m
from {{ ref('flights__fit_smoothing_by_fold') }} as stack
where stack.fold is null
