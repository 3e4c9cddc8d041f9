-- Written by sqlenc as flights__fit_rows.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
-- depends_on: {{ ref('flights__fit_checks') }}
with typed as (
    select
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key,
        -- The first half of a hash: any 64-bit integer, spread over [0, 2^31 - 1).
        (
            ((cast(source."id" as bigint)) % 2147483647 + 2147483647) * 506952113
            + ((cast(source."id" as bigint)) % 2147483629 + 2147483629) % 2147483629 * 374761393
        ) % 2147483647 as id__spread,
        cast(source."late" as double) as row__label, source."id", source."date", source."hour", source."distance",
        source."late"
    from {{ ref('past_flights') }} as source
)

select
    source.*,
    -- The fold, from a hash of the id that is the same on every engine.
    (
        (
            ((id__spread * (id__spread + 361343993) + 1222041585) % 2147483647)
            * ((id__spread * (id__spread + 361343993) + 1222041585) % 2147483647) + 1689878291
        ) % 2147483647
    ) % 5 as row__fold,
    case origin__key when 'EWR' then 0 when 'JFK' then 1 when 'LGA' then 2 else -1 end as origin__code
from typed as source
