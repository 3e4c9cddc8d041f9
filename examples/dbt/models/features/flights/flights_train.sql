-- Written by sqlenc as flights_train.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The training rows, encoded without leaking their labels. Train on this table. Frozen at export: the 3 categories of
-- origin (one_hot).

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with visible as (
    -- What each row is allowed to see.
    select
        source."id",
        source."date",
        source."hour",
        source."distance",
        source."late",
        source.carrier__key,
        source.dest__key,
        source.tailnum__key,
        source.flight__key,
        source.origin__key,
        source.row__fold,
        case
            when origin__key = 'EWR' then 0
            when origin__key = 'JFK' then 1
            when origin__key = 'LGA' then 2
            else -1
        end as origin__code,
        encoded_carrier.encoded_target as carrier__encoded_target,
        encoded_dest.encoded_target as dest__encoded_target,
        encoded_tailnum.encoded_target as tailnum__encoded_target,
        encoded_carrier_x_flight.encoded_target as carrier_x_flight__encoded_target,
        coalesce(stats_tailnum.row_count, 0) as tailnum__row_count
    from {{ ref('flights__fit_rows') }} as source
    left join (select * from {{ ref('flights__fit_encoded_carrier_to_tailnum') }} as stack where stack.feature = 0) as encoded_carrier
        on source.carrier__key is not distinct from encoded_carrier.category
            and source.row__fold = encoded_carrier.fold
    left join (select * from {{ ref('flights__fit_encoded_carrier_to_tailnum') }} as stack where stack.feature = 1) as encoded_dest
        on source.dest__key is not distinct from encoded_dest.category
            and source.row__fold = encoded_dest.fold
    left join (select * from {{ ref('flights__fit_encoded_carrier_to_tailnum') }} as stack where stack.feature = 2) as encoded_tailnum
        on source.tailnum__key is not distinct from encoded_tailnum.category
            and source.row__fold = encoded_tailnum.fold
    left join {{ ref('flights__fit_encoded_carrier_x_flight') }} as encoded_carrier_x_flight
        on source.carrier__key is not distinct from encoded_carrier_x_flight.category_1
            and source.flight__key is not distinct from encoded_carrier_x_flight.category_2
            and source.row__fold = encoded_carrier_x_flight.fold
    left join {{ ref('flights__stats_tailnum') }} as stats_tailnum
        on source.tailnum__key is not distinct from stats_tailnum.category
)

select
    "id",
    "date",
    "hour",
    "distance",
    "late",
    carrier__encoded_target as "carrier_target",
    dest__encoded_target as "dest_target",
    tailnum__encoded_target as "tailnum_target",
    carrier_x_flight__encoded_target as "carrier_x_flight_target",
    cast(tailnum__row_count as bigint) as "tailnum_count",
    case when origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when origin__code = 2 then 1 else 0 end as "origin_lga"
from visible
