-- Written by sqlenc as flights__score_checks.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
with fit_stats as (
    select feature, category, integer_category, row_count, label_count, label_sum
    from {{ ref('flights__fitted') }}
    where part = 'stats'
),

faults as (
    select
        count(
            case
                when
                    source."flight" is not null
                    and not (
                        try_cast(cast(source."flight" as varchar) as bigint) is not null
                        and regexp_matches(cast(source."flight" as varchar), '^-?(0|[1-9][0-9]{0,18})([.]0+)?$')
                    )
                    then 1
            end
        ) as flight_is_no_plain_integer
    from {{ ref('upcoming_flights') }} as source
),

source_rows as (
    -- The source, with exact keys and plain numbers.
    select
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key
    from {{ ref('upcoming_flights') }} as source
),

unseen as (
    select
        (
            select case when count(*) = 0 then 1 else 0 end as needs_a_refit
            from {{ ref('flights__fitted') }} as fit
            where fit.fingerprint = '55404d244b'
        ) as needs_a_refit,
        avg(case when carrier_stats.row_count is not null then 0e0 else 1e0 end) as carrier_unseen_share,
        avg(case when dest_stats.row_count is not null then 0e0 else 1e0 end) as dest_unseen_share,
        avg(case when tailnum_stats.row_count is not null then 0e0 else 1e0 end) as tailnum_unseen_share,
        avg(
            case when carrier_x_flight_stats.row_count is not null then 0e0 else 1e0 end
        ) as carrier_x_flight_unseen_share,
        avg(case when origin_stats.row_count is not null then 0e0 else 1e0 end) as origin_unseen_share
    from source_rows as source
    left join fit_stats as carrier_stats
        on carrier_stats.feature = 'carrier' and source.carrier__key is not distinct from carrier_stats.category
    left join fit_stats as dest_stats
        on dest_stats.feature = 'dest' and source.dest__key is not distinct from dest_stats.category
    left join fit_stats as tailnum_stats
        on tailnum_stats.feature = 'tailnum' and source.tailnum__key is not distinct from tailnum_stats.category
    left join fit_stats as carrier_x_flight_stats
        on
            carrier_x_flight_stats.feature = 'carrier x flight'
            and source.carrier__key is not distinct from carrier_x_flight_stats.category
            and source.flight__key is not distinct from carrier_x_flight_stats.integer_category
    left join fit_stats as origin_stats
        on origin_stats.feature = 'origin' and source.origin__key is not distinct from origin_stats.category
)

select faults.*, unseen.*
from faults
cross join unseen
