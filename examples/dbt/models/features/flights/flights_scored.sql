-- Written by sqlenc as flights_scored.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
-- depends_on: {{ ref('flights__score_checks') }}
with fit_stats as (
    select feature, category, integer_category, row_count, label_count, label_sum
    from {{ ref('flights__fitted') }}
    where part = 'stats' and fitted_for_spec_55404d244b = 1
),

fit_smoothing as (
    select feature, m
    from {{ ref('flights__fitted') }}
    where part = 'smoothing' and fitted_for_spec_55404d244b = 1
),

typed as (
    select
        source."id", source."date", source."hour", source."distance",
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key
    from {{ ref('upcoming_flights') }} as source
),

source_rows as (
    -- The source, with exact keys and plain numbers.
    select source.*, case origin__key when 'EWR' then 0 when 'JFK' then 1 when 'LGA' then 2 else -1 end as origin__code
    from typed as source
),

from_stats as (
    select max(stack.label_sum) as label_sum, max(stack.label_count) as label_count
    from fit_stats as stack
    where stack.feature = '(all rows)'
),

from_smoothing as (
    select
        max(case when stack.feature = 'carrier' then stack.m end) as carrier_m,
        max(case when stack.feature = 'dest' then stack.m end) as dest_m,
        max(case when stack.feature = 'tailnum' then stack.m end) as tailnum_m,
        max(case when stack.feature = 'carrier x flight' then stack.m end) as carrier_x_flight_m
    from fit_smoothing as stack
    where stack.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
)

select
    source."id", source."date", source."hour", source."distance",
    coalesce(
        (
            coalesce(carrier_stats.label_sum, 0)
            + all_smoothing.carrier_m * (overall.label_sum / nullif(overall.label_count, 0))
        ) / nullif(coalesce(carrier_stats.label_count, 0) + all_smoothing.carrier_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_target",
    coalesce(
        (
            coalesce(dest_stats.label_sum, 0)
            + all_smoothing.dest_m * (overall.label_sum / nullif(overall.label_count, 0))
        ) / nullif(coalesce(dest_stats.label_count, 0) + all_smoothing.dest_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "dest_target",
    coalesce(
        (
            coalesce(tailnum_stats.label_sum, 0)
            + all_smoothing.tailnum_m * (overall.label_sum / nullif(overall.label_count, 0))
        ) / nullif(coalesce(tailnum_stats.label_count, 0) + all_smoothing.tailnum_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "tailnum_target",
    coalesce(
        (
            coalesce(carrier_x_flight_stats.label_sum, 0)
            + all_smoothing.carrier_x_flight_m * (overall.label_sum / nullif(overall.label_count, 0))
        ) / nullif(coalesce(carrier_x_flight_stats.label_count, 0) + all_smoothing.carrier_x_flight_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_x_flight_target",
    cast(coalesce(tailnum_stats.row_count, 0) as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from source_rows as source
left join fit_stats as carrier_stats
    on carrier_stats.feature = 'carrier' and source.carrier__key is not distinct from carrier_stats.category
cross join from_stats as overall
cross join from_smoothing as all_smoothing
left join fit_stats as dest_stats
    on dest_stats.feature = 'dest' and source.dest__key is not distinct from dest_stats.category
left join fit_stats as tailnum_stats
    on tailnum_stats.feature = 'tailnum' and source.tailnum__key is not distinct from tailnum_stats.category
left join fit_stats as carrier_x_flight_stats
    on
        carrier_x_flight_stats.feature = 'carrier x flight'
        and source.carrier__key is not distinct from carrier_x_flight_stats.category
        and source.flight__key is not distinct from carrier_x_flight_stats.integer_category
