-- Written by sqlenc as flights_scored.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- New rows, encoded from the fitted tables. No label is read. Frozen at export: the 3 categories of origin (one_hot).

{{ config(
    materialized='table',
    tags=['sqlenc_score', 'flights_score']
) }}

-- depends_on: {{ ref('flights__score_checks') }}

with typed as (
    select
        source."id",
        source."date",
        source."hour",
        source."distance",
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
),

from_stats as (
    select
        max(stack.label_sum) as label_sum,
        max(stack.label_count) as label_count
    from {{ ref('flights__stats') }} as stack
    where stack.feature in ('(all rows)')
),

from_smoothing as (
    select
        max(case when stack.feature in ('carrier') then stack.m end) as carrier_m,
        max(case when stack.feature in ('dest') then stack.m end) as dest_m,
        max(case when stack.feature in ('tailnum') then stack.m end) as tailnum_m,
        max(case when stack.feature in ('carrier x flight') then stack.m end) as carrier_x_flight_m
    from {{ ref('flights__smoothing') }} as stack
    where stack.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
)

select
    source."id",
    source."date",
    source."hour",
    source."distance",
    coalesce(
        (coalesce(carrier_stats.label_sum, 0) + all_smoothing.carrier_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(carrier_stats.label_count, 0) + all_smoothing.carrier_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_target",
    coalesce(
        (coalesce(dest_stats.label_sum, 0) + all_smoothing.dest_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(dest_stats.label_count, 0) + all_smoothing.dest_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "dest_target",
    coalesce(
        (coalesce(tailnum_stats.label_sum, 0) + all_smoothing.tailnum_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(tailnum_stats.label_count, 0) + all_smoothing.tailnum_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "tailnum_target",
    coalesce(
        (coalesce(carrier_x_flight_stats.label_sum, 0) + all_smoothing.carrier_x_flight_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(carrier_x_flight_stats.label_count, 0) + all_smoothing.carrier_x_flight_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_x_flight_target",
    cast(coalesce(tailnum_stats.row_count, 0) as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from source_rows as source
left join {{ ref('flights__stats') }} as carrier_stats
    on carrier_stats.feature = 'carrier'
    and carrier_stats.category is not distinct from source.carrier__key
cross join from_stats as overall
cross join from_smoothing as all_smoothing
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
