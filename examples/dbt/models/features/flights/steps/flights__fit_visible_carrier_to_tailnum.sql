-- Written by sqlenc as flights__fit_visible_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2) that a training row
-- sees: those of the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    cells.feature as feature,
    cells.category as category,
    cells.fold as fold,
    cells.label_count as own_label_count,
    cells.label_sum as own_label_sum,
    totals.label_count - cells.label_count as label_count,
    totals.label_sum - cells.label_sum as label_sum
from {{ ref('flights__fit_cells_carrier_to_tailnum') }} as cells
inner join {{ ref('flights__fit_stats_carrier_to_tailnum') }} as totals
    on cells.feature = totals.feature
        and cells.category is not distinct from totals.category
