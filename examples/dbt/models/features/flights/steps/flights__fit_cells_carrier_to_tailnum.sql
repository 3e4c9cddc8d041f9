-- Written by sqlenc as flights__fit_cells_carrier_to_tailnum.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), by fold.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    features.feature as feature,
    case features.feature
        when 0 then carrier__key
        when 1 then dest__key
        when 2 then tailnum__key
    end as category,
    row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_rows') }} as prepared
cross join (values (0), (1), (2)) as features (feature)
group by 1, 2, 3
