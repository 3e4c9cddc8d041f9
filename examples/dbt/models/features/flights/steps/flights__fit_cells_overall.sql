-- Written by sqlenc as flights__fit_cells_overall.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for all rows, by fold.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    parts.fold as fold,
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from (select * from {{ ref('flights__fit_cells_carrier_to_tailnum') }} as stack where stack.feature = 0) as parts
group by parts.fold
