-- Written by sqlenc as flights__fit_checks.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
select
    case when count(*) = 0 then 1 else 0 end as has_no_rows,
    count(case when source."id" is null then 1 end) as id_is_null,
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
    ) as flight_is_no_plain_integer,
    count(cast(source."id" as bigint)) - count(distinct cast(source."id" as bigint)) as id_repeats,
    case when count(distinct cast(source."late" as double)) > 1 then 0 else 1 end as late_never_varies,
    count(case when not (cast(source."late" as bigint) in (0, 1)) then 1 end) as late_has_new_classes,
    sum(
        case when cast(source."origin" as varchar) collate "binary" in ('EWR', 'JFK', 'LGA') then 0 else 1 end
    ) as origin_vocabulary_is_stale
from {{ ref('past_flights') }} as source
