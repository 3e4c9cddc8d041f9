-- Written by sqlenc as flights__fit_split_checks.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Whether the split leaves rows to learn from. If not, the fit stops.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select count(*) as check_folds
from (
    select count(*) as folds
    from {{ ref('flights__fit_cells') }} as cells
    where cells.feature in ('(all rows)') and cells.label_count > 0
    having count(*) < 2
) as offenders
