-- Written by sqlenc as flights__fit_encoded.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What each category is encoded as, from the other folds.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    visible.feature,
    visible.category,
    visible.integer_category,
    visible.fold,
    coalesce(
        (visible.label_sum + own_smoothing_by_fold.m * (overall_visible.label_sum / nullif(overall_visible.label_count, 0)))
            / nullif(visible.label_count + own_smoothing_by_fold.m, 0),
        (overall_visible.label_sum / nullif(overall_visible.label_count, 0))
    ) as encoded_target
from {{ ref('flights__fit_visible') }} as visible
left join {{ ref('flights__fit_visible') }} as overall_visible
    on overall_visible.feature = '(all rows)'
    and overall_visible.fold = visible.fold
left join {{ ref('flights__fit_smoothing_by_fold') }} as own_smoothing_by_fold
    on own_smoothing_by_fold.feature = visible.feature
    and own_smoothing_by_fold.fold = visible.fold
where visible.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
