-- Written by sqlenc as flights__fit_checks.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What is wrong with the training rows. An error here stops the fit.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with scan_rows as (
    select
        case when count(*) = 0 then 1 else 0 end as has_no_rows,
        count(case when not (source."id" is not null) then 1 end) as id_is_null,
        count(cast(source."id" as bigint)) - count(distinct cast(source."id" as bigint)) as id_repeats,
        case when min(cast(source."late" as double)) < max(cast(source."late" as double)) then 0 else 1 end as late_never_varies,
        count(case when not (cast(source."late" as bigint) in (0, 1)) then 1 end) as late_has_new_classes,
        count(*) as rows_to_encode
    from {{ ref('past_flights') }} as source
),

scan_origin_vocabulary_is_stale as (
    with counts as (
        select
            '' as feature,
            cast(source."origin" as varchar) collate "binary" as category,
            count(*) as row_count
        from {{ ref('past_flights') }} as source
        group by cast(source."origin" as varchar) collate "binary"
    ),

    ranked as (
        -- Which categories are rare.
        select
            counts.feature, counts.category,
            0 as is_rare
        from counts
    ),

    codes as (
        -- The code of each category.
        select
            ranked.feature, ranked.category, ranked.is_rare,
            cast(case when ranked.is_rare = 1 then sum(1 - ranked.is_rare) over (partition by ranked.feature) else row_number() over (partition by ranked.feature order by ranked.is_rare, case when ranked.category is null then 1 else 0 end, ranked.category) - 1 end as bigint) as code
        from ranked
    )

    select
        count(case when compared.is_rare = 0 and compared.frozen_code < 0 then 1 end)
            + 3 - count(case when compared.is_rare = 0 and compared.frozen_code >= 0 then 1 end)
            + abs(coalesce(max(compared.is_rare), 0) - 0) as origin_vocabulary_is_stale
    from (
        select is_rare, case
            when category = 'EWR' then 0
            when category = 'JFK' then 1
            when category = 'LGA' then 2
            else -1
        end as frozen_code
        from codes
    ) as compared
)

select
    scan_rows.*,
    scan_origin_vocabulary_is_stale.*
from scan_rows
cross join scan_origin_vocabulary_is_stale
