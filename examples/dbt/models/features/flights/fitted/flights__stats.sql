-- Written by sqlenc as flights__stats.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each category.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

-- depends_on: {{ ref('flights__fit_split_checks') }}

select
    parts.feature, parts.category, parts.integer_category,
    sum(parts.row_count) as row_count,
    sum(parts.label_count) as label_count,
    sum(parts.label_sum) as label_sum
from {{ ref('flights__fit_cells') }} as parts
group by parts.feature, parts.category, parts.integer_category
