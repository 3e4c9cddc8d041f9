-- Written by sqlenc as flights__fit_stats_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2).

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

-- depends_on: {{ ref('flights__fit_split_checks') }}

select
    parts.feature as feature,
    parts.category as category,
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from {{ ref('flights__fit_cells_carrier_to_tailnum') }} as parts
group by parts.feature, parts.category
