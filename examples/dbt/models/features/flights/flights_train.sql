-- Written by sqlenc as flights_train.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
with fit_encoded as (
    select feature, category, integer_category, fold, encoded_target
    from {{ ref('flights__fit_steps') }}
    where part = 'encoded' and fitted_for_spec_55404d244b = 1
),

fit_stats as (
    select feature, category, integer_category, row_count, label_count, label_sum
    from {{ ref('flights__fit_steps') }}
    where part = 'stats' and fitted_for_spec_55404d244b = 1
)

select
    source."id", source."date", source."hour", source."distance", source."late",
    carrier_encoded.encoded_target as "carrier_target",
    dest_encoded.encoded_target as "dest_target",
    tailnum_encoded.encoded_target as "tailnum_target",
    carrier_x_flight_encoded.encoded_target as "carrier_x_flight_target",
    cast(tailnum_stats.row_count - 1 as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from {{ ref('flights__fit_rows') }} as source
left join fit_encoded as carrier_encoded
    on
        carrier_encoded.feature = 'carrier' and source.carrier__key is not distinct from carrier_encoded.category
        and source.row__fold = carrier_encoded.fold
left join fit_encoded as dest_encoded
    on
        dest_encoded.feature = 'dest' and source.dest__key is not distinct from dest_encoded.category
        and source.row__fold = dest_encoded.fold
left join fit_encoded as tailnum_encoded
    on
        tailnum_encoded.feature = 'tailnum' and source.tailnum__key is not distinct from tailnum_encoded.category
        and source.row__fold = tailnum_encoded.fold
left join fit_encoded as carrier_x_flight_encoded
    on
        carrier_x_flight_encoded.feature = 'carrier x flight'
        and source.carrier__key is not distinct from carrier_x_flight_encoded.category
        and source.flight__key is not distinct from carrier_x_flight_encoded.integer_category
        and source.row__fold = carrier_x_flight_encoded.fold
left join fit_stats as tailnum_stats
    on tailnum_stats.feature = 'tailnum' and source.tailnum__key is not distinct from tailnum_stats.category
