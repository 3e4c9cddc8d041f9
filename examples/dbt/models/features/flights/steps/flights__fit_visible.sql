-- Written by sqlenc as flights__fit_visible.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What a training row sees: the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    cells.feature, cells.category, cells.integer_category, cells.fold,
    stats.label_count as after_label_count,
    stats.label_sum as after_label_sum,
    stats.label_count - cells.label_count as label_count,
    stats.label_sum - cells.label_sum as label_sum
from {{ ref('flights__fit_cells') }} as cells
inner join {{ ref('flights__stats') }} as stats
    on stats.feature = cells.feature
    and stats.category is not distinct from cells.category
    and stats.integer_category is not distinct from cells.integer_category
where cells.feature in ('carrier', '(all rows)', 'dest', 'tailnum', 'carrier x flight')
