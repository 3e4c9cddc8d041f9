-- Written by sqlenc as flights__score_checks.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What is wrong with the new rows. An error here stops the scoring.

{{ config(
    materialized='table',
    tags=['sqlenc_score', 'flights_score']
) }}

with scan_rows as (
    select
        count(*) as rows_to_encode
    from {{ ref('upcoming_flights') }} as source
),

scan_unseen as (
    with typed as (
        select
            cast(source."carrier" as varchar) collate "binary" as carrier__key,
            cast(source."dest" as varchar) collate "binary" as dest__key,
            cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
            cast(source."flight" as bigint) as flight__key,
            cast(source."origin" as varchar) collate "binary" as origin__key
        from {{ ref('upcoming_flights') }} as source
    ),

    source_rows as (
        -- The source, with exact keys and plain numbers.
        select
            source.*,
            case
                when origin__key = 'EWR' then 0
                when origin__key = 'JFK' then 1
                when origin__key = 'LGA' then 2
                else -1
            end as origin__code
        from typed as source
    )

    select
        coalesce(avg(cast(case when carrier_stats.row_count is not null then 0 else 1 end as double)), 0) as carrier_unseen_share,
        coalesce(avg(cast(case when dest_stats.row_count is not null then 0 else 1 end as double)), 0) as dest_unseen_share,
        coalesce(avg(cast(case when tailnum_stats.row_count is not null then 0 else 1 end as double)), 0) as tailnum_unseen_share,
        coalesce(avg(cast(case when carrier_x_flight_stats.row_count is not null then 0 else 1 end as double)), 0) as carrier_x_flight_unseen_share,
        coalesce(avg(cast(case when source.origin__code >= 0 then 0 else 1 end as double)), 0) as origin_unseen_share
    from source_rows as source
    left join {{ ref('flights__stats') }} as carrier_stats
        on carrier_stats.feature = 'carrier'
        and carrier_stats.category is not distinct from source.carrier__key
    left join {{ ref('flights__stats') }} as dest_stats
        on dest_stats.feature = 'dest'
        and dest_stats.category is not distinct from source.dest__key
    left join {{ ref('flights__stats') }} as tailnum_stats
        on tailnum_stats.feature = 'tailnum'
        and tailnum_stats.category is not distinct from source.tailnum__key
    left join {{ ref('flights__stats') }} as carrier_x_flight_stats
        on carrier_x_flight_stats.feature = 'carrier x flight'
        and carrier_x_flight_stats.category is not distinct from source.carrier__key
        and carrier_x_flight_stats.integer_category is not distinct from source.flight__key
)

select
    scan_rows.*,
    scan_unseen.*
from scan_rows
cross join scan_unseen
