-- Written by sqlenc as flights_train.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- The training rows, encoded without leaking their labels. Train on this table. Frozen at export: the 3 categories of
-- origin (one_hot).

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    source."id",
    source."date",
    source."hour",
    source."distance",
    source."late",
    carrier_encoded.encoded_target as "carrier_target",
    dest_encoded.encoded_target as "dest_target",
    tailnum_encoded.encoded_target as "tailnum_target",
    carrier_x_flight_encoded.encoded_target as "carrier_x_flight_target",
    cast(tailnum_stats.row_count - 1 as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from {{ ref('flights__fit_source_rows') }} as source
left join {{ ref('flights__fit_encoded') }} as carrier_encoded
    on carrier_encoded.feature = 'carrier'
    and carrier_encoded.category is not distinct from source.carrier__key
    and carrier_encoded.fold = source.row__fold
left join {{ ref('flights__fit_encoded') }} as dest_encoded
    on dest_encoded.feature = 'dest'
    and dest_encoded.category is not distinct from source.dest__key
    and dest_encoded.fold = source.row__fold
left join {{ ref('flights__fit_encoded') }} as tailnum_encoded
    on tailnum_encoded.feature = 'tailnum'
    and tailnum_encoded.category is not distinct from source.tailnum__key
    and tailnum_encoded.fold = source.row__fold
left join {{ ref('flights__fit_encoded') }} as carrier_x_flight_encoded
    on carrier_x_flight_encoded.feature = 'carrier x flight'
    and carrier_x_flight_encoded.category is not distinct from source.carrier__key
    and carrier_x_flight_encoded.integer_category is not distinct from source.flight__key
    and carrier_x_flight_encoded.fold = source.row__fold
left join {{ ref('flights__stats') }} as tailnum_stats
    on tailnum_stats.feature = 'tailnum'
    and tailnum_stats.category is not distinct from source.tailnum__key
